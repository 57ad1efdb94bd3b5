#include "runtime/reproducer.h"

#include <new>

#include "core/graph/text_form.h"

namespace wf {
namespace {

// Throws the exception that is being handled, unless it stands for a bug.
std::string describe_bug() {
  try {
    throw;
  } catch (const Error& error) {
    if (error.code() != ErrorCode::Internal) throw;
    return error.what();
  } catch (const std::bad_alloc&) {
    throw;
  } catch (const std::exception& error) {
    return error.what();
  } catch (...) {
    return "unknown exception";
  }
}

// The failure may have come before the tensor was checked. Its data is never read.
std::string tensor_text(const TensorView* tensor) {
  if (tensor == nullptr || tensor->rank < 0 || tensor->rank > kMaxRank ||
      (tensor->rank > 0 && tensor->shape == nullptr)) {
    return "malformed";
  }
  const auto axes = [&](const int64_t* each) { return list_text({each, each + tensor->rank}); };
  return text("{}{}, {}, on {}, address % 16 = {}", to_string(tensor->type), axes(tensor->shape),
              tensor->strides ? "strides " + axes(tensor->strides) : "dense",
              to_string(tensor->place), tensor->address() % 16);
}

std::string comments(const Options& options, std::string_view target, const Call& call) {
  std::string lines = text("# options: {}\n", join(settings_of(options), " ", std::identity()));
  if (!target.empty()) lines += text("# target: {}\n", quote(target));
  for (const auto& [noun, tensors] : {std::pair("input", call.inputs), {"output", call.outputs}}) {
    for (size_t i = 0; i < tensors.size(); ++i) {
      lines += text("# {} {}: {}\n", noun, i, tensor_text(tensors[i]));
    }
  }
  return lines;
}

// The comments follow the version line, so whoever copies the graph copies them too.
std::string reproducer(const Graph& graph, const std::string& comments) {
  try {
    std::string lines = to_text(graph);
    return lines.insert(lines.find('\n') + 1, comments);
  } catch (const Error& too_long) {
    return text("{}# {}\n", comments, too_long.what());
  }
}

}  // namespace

void rethrow_with_reproducer(const Graph& graph, const Options& options, std::string_view target,
                             const Call& call) {
  const std::string bug = describe_bug();
  fail(ErrorCode::Internal,
       "{}\nThis is a bug in warpfuse. Please report it with the text below, which holds no "
       "tensor's data.\n\n{}",
       bug, reproducer(graph, comments(options, target, call)));
}

}  // namespace wf
