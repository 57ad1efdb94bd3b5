// Primitives as loops over arrays, built as the CPU's kernels are. WARPFUSE_CXX picks the compiler.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <limits>
#include <vector>

#include "core/codegen/expression.h"
#include "core/codegen/prelude.h"
#include "core/error.h"
#include "runtime/cpu/compiler.h"
#include "runtime/cpu/shared_object.h"

namespace wf {

struct Primitive {
  Op op;
  DType result;
  std::vector<DType> operands;
};

inline cpu::SharedObject load_with_prelude(const std::string& code) {
  return cpu::SharedObject(
      cpu::compile_shared_object("namespace wf {\n" + cpu_prelude_for(code) + code + "}\n"));
}

class CpuLoops {
 public:
  explicit CpuLoops(std::vector<Primitive> primitives)
      : primitives_(std::move(primitives)), object_(load_with_prelude(code())) {}

  const std::vector<Primitive>& primitives() const { return primitives_; }

  void run(size_t loop, size_t count, void* results, const void* const* operands) const {
    using Loop = void (*)(size_t, void*, const void* const*);
    reinterpret_cast<Loop>(object_.function(text("loop{}", loop)))(count, results, operands);
  }

 private:
  std::string code() const {
    std::string code;
    for (size_t loop = 0; loop < primitives_.size(); ++loop) {
      const auto& [op, result, dtypes] = primitives_[loop];
      std::string arrays;
      std::string loads;
      std::vector<Operand> operands;
      for (size_t k = 0; k < dtypes.size(); ++k) {
        arrays += text("const auto* in{0} = (const {1}*)in[{0}];\n", k, type_text(dtypes[k]));
        loads += text("const auto x{0} = in{0}[i];\n", k);
        operands.push_back({text("x{}", k), dtypes[k]});
      }
      code += text(
          "extern \"C\" void loop{0}(uint64 count, {1}* __restrict out, const void* const* in) {{\n"
          "{2}for (uint64 i = 0; i < count; ++i) {{\n{3}const {1} y = {4};\nout[i] = y;\n}}\n}}\n",
          loop, type_text(result), arrays, loads, primitive_text(op, result, operands));
    }
    return code;
  }

  std::vector<Primitive> primitives_;
  cpu::SharedObject object_;
};

// Calls `visit` with batches of floats whose bits are WARPFUSE_FLOAT_STRIDE apart. With 1, that is
// every float.
template <typename Visit>
void sweep_floats(Visit visit) {
  const char* setting = std::getenv("WARPFUSE_FLOAT_STRIDE");
  const uint64_t stride = setting ? std::max(std::stoull(setting), 1ULL) : 4099;
  std::vector<float> batch;
  for (uint64_t bits = 0; bits >> 32 == 0; batch.clear()) {
    for (; bits >> 32 == 0 && batch.size() < 4096; bits += stride) {
      batch.push_back(std::bit_cast<float>(static_cast<uint32_t>(bits)));
    }
    visit(batch);
  }
}

// Each value with the floats beside it, in both signs.
inline std::vector<float> around(const std::vector<float>& values, int steps) {
  std::vector<float> near;
  for (const float value : values) {
    for (int step = -steps; step <= steps; ++step) {
      near.push_back(std::bit_cast<float>(std::bit_cast<uint32_t>(value) + step));
      near.push_back(-near.back());
    }
  }
  return near;
}

}  // namespace wf
