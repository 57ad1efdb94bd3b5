// Any text is refused with a user's error, or is a graph that every stage of the compiler takes.
#include <algorithm>
#include <cstdio>
#include <cstdlib>

#include "core/codegen/cuda.h"
#include "core/graph/simplify.h"
#include "core/graph/text_form.h"
#include "core/lower/lower.h"
#include "core/partition/partition.h"

namespace wf {
namespace {

void check_fixed_point(const Graph& graph) {
  const std::string printed = to_text(graph);
  try {
    if (to_text(from_text(printed).graph()) == printed) return;
  } catch (const Error& error) {
    fail(ErrorCode::Internal, "{}, in:\n{}", error.what(), printed);
  }
  fail(ErrorCode::Internal, "this text prints back differently:\n{}", printed);
}

// Each symbolic size is `size`, and the tensors are dense.
void compile(const Graph& graph, int64_t size) {
  std::vector<Shape> shapes;
  CallLayout call;
  for (const Port& input : graph.inputs) {
    const Node& node = graph[input.value];
    std::ranges::replace(shapes.emplace_back(node.shape), kSymbolic, size);
  }
  const Sizes sizes = resolve_sizes(graph, shapes);
  const auto layout_of = [&](const Port& port) {
    return ArgumentLayout{graph[port.value].dtype, dense_strides(sizes.shapes[port.value])};
  };
  for (const Port& input : graph.inputs) {
    call.inputs.emplace_back(layout_of(input)).on_host = graph[input.value].weak && size % 2 == 0;
  }
  for (const Port& output : graph.outputs) call.outputs.push_back(layout_of(output));

  // Lowering takes a hundred times as long as the rest, so a run may leave it out.
  static const bool reads_only = std::getenv("WARPFUSE_FUZZ_READER_ONLY") != nullptr;
  if (reads_only) return;
  const Target target = named_target("sm_90a");
  for (const Step& step : partition(graph, sizes, call, target, {}).steps) {
    print_cuda(lower(step.name, step.region, step.schedule, target));
  }
}

void exercise(std::string_view source) {
  const GraphBuilder builder = from_text(source);
  check_fixed_point(builder.graph());
  const Graph simple = simplify(builder.graph(), source.size() % 2 ? Math::Fast : Math::Precise);
  check_fixed_point(simple);
  constexpr int64_t kSizes[] = {4, 1, 4, 0, 33};
  compile(simple, kSizes[source.size() % std::size(kSizes)]);
}

}  // namespace
}  // namespace wf

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  try {
    wf::exercise({reinterpret_cast<const char*>(data), size});
  } catch (const wf::Error& error) {
    if (error.code() != wf::ErrorCode::Internal) return 0;
    std::fprintf(stderr, "internal error: %s\n", error.what());
    std::abort();
  }
  return 0;
}
