#include "core/codegen/library_calls.h"

#include <set>

#include "core/codegen/expression.h"
#include "core/graph/long_ops.h"
#include "core/text.h"

namespace wf {
namespace {

// With 1,472 copies of asinh, ptxas takes over five minutes, and 22 seconds if they are calls.
constexpr int64_t kMostInlined = 512;

using Functions = std::set<std::pair<Op, DType>>;

int64_t count_copies(const Block& block, Functions& functions) {
  int64_t copies = 0;
  for (const Statement& statement : block) {
    const auto* loop = std::get_if<For>(&statement.kind());
    const int64_t times = loop != nullptr && loop->unrolled ? loop->extent.constant() : 1;
    for (const Block* inner : inner_blocks(statement)) {
      copies += times * count_copies(*inner, functions);
    }
    const auto* let = std::get_if<Let>(&statement.kind());
    const auto* apply = let ? std::get_if<Apply>(&let->value) : nullptr;
    if (apply == nullptr || !is_float(let->dtype) || !is_library_function(apply->op)) continue;
    functions.emplace(apply->op, let->dtype);
    ++copies;
  }
  return copies;
}

}  // namespace

std::string outline_library_calls(const Kernel& kernel) {
  // Across a call, ptxas neither shares out registers nor overlaps the tensor cores' products.
  const bool must_inline = kernel.launch_registers > 0 || has_statement<GroupMma>(kernel.body);
  Functions functions;
  if (must_inline || count_copies(kernel.body, functions) <= kMostInlined) return "";
  std::string source;
  for (const auto& [op, dtype] : functions) {
    const std::string name = text("{}{}", name_of(op), dtype == DType::F32 ? "f" : "");
    source += text(
        "template <typename... T>\n"
        "__device__ __noinline__ {1} call_{0}(T... x) {{ return {0}(x...); }}\n"
        "#define {0} call_{0}\n\n",
        name, type_text(dtype));
  }
  return source;
}

}  // namespace wf
