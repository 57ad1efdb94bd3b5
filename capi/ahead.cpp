// Preparing, saving and loading programs.
#include "capi/device.h"
#include "capi/graph.h"
#include "capi/program.h"
#include "capi/tensor.h"
#include "capi/text.h"
#include "core/graph/text_form.h"
#include "runtime/system/files.h"

using namespace wf;
using namespace wf::capi;

namespace {

wf_program* load(std::string_view file, const wf_device* device) {
  return new wf_program{
      {}, Program::load(file, device == nullptr ? nullptr : &required_device(device), WF_VERSION)};
}

}  // namespace

wf_error* wf_program_graph(const wf_program* program, wf_graph** graph) {
  return produce(__func__, graph, "graph", [&] {
    return new wf_graph{{}, {}, from_text(to_text(required_program(program).graph()))};
  });
}

wf_error* wf_program_prepare(const wf_program* program, const char* target,
                             const wf_tensor* const* inputs, size_t input_count,
                             const int64_t* firsts, const int64_t* lasts, const int64_t* steps,
                             size_t range_count) {
  return guard(__func__, [&] {
    required_array(firsts, range_count, "firsts");
    required_array(lasts, range_count, "lasts");
    std::vector<SizeRange> ranges;
    for (size_t i = 0; i < range_count; ++i)
      ranges.push_back({firsts[i], lasts[i], steps == nullptr ? 1 : steps[i]});
    required_program(program).prepare(required_text(target, "target"),
                                      views_of(inputs, input_count, "inputs"), std::move(ranges));
  });
}

wf_error* wf_program_save(const wf_program* program, const char* path) {
  return guard(__func__, [&] {
    replace_file(std::string(required_text(path, "path")),
                 required_program(program).save(WF_VERSION), {.durable = true});
  });
}

wf_error* wf_program_load(const char* path, const wf_device* device, wf_program** program) {
  return produce(__func__, program, "program", [&] {
    const std::string file = read_file(std::string(required_text(path, "path")));
    try {
      return load(file, device);
    } catch (const Error& error) {
      fail(error.code(), "cannot load {}: {}", quote(path), error.what());
    }
  });
}

wf_error* wf_program_to_bytes(const wf_program* program, wf_text** text) {
  return produce(__func__, text, "text",
                 [&] { return new wf_text{{}, required_program(program).save(WF_VERSION)}; });
}

wf_error* wf_program_from_bytes(const void* bytes, size_t size, const wf_device* device,
                                wf_program** program) {
  return produce(__func__, program, "program", [&] {
    const std::span<const char> file =
        required_array(static_cast<const char*>(bytes), size, "bytes");
    return load({file.begin(), file.end()}, device);
  });
}
