// The part of Program that prepares, saves and loads.
#include <algorithm>

#include "core/error.h"
#include "core/graph/text_form.h"
#include "runtime/program.h"
#include "runtime/reproducer.h"
#include "runtime/saved_file.h"

namespace wf {
namespace {

std::string release_text(int64_t release) {
  return text("{}.{}.{}", release / 1000000, release / 1000 % 1000, release % 1000);
}

Options read_options(ByteReader& reader) {
  Options options;
  for (const std::string_view setting : reader.list([&] { return reader.string(); })) {
    const size_t equals = setting.find('=');
    set_option(options, setting.substr(0, equals), setting.substr(equals + 1));
  }
  return options;
}

}  // namespace

void Program::prepare(std::string_view target, TensorViews inputs,
                      std::vector<SizeRange> ranges) const try {
  const Destination destination = named_destination(target);
  Coverage coverage = coverage_of(signature_, destination, inputs, std::move(ranges));
  for (const Catalogue* known : catalogues()) {
    if (!known->has(destination, coverage)) continue;
    if (destination.device != nullptr) load_kernels(*known, *destination.device);
    return;
  }
  auto catalogue = std::make_unique<const Catalogue>(source(), destination, std::move(coverage));
  if (destination.device != nullptr) load_kernels(*catalogue, *destination.device);
  const std::lock_guard lock(catalogues_mutex_);
  catalogues_.push_back(std::move(catalogue));
} catch (...) {
  rethrow_with_reproducer(original_, options_, target, {inputs});
}

std::string Program::save(int32_t release) const {
  ByteWriter writer;
  writer.number(release);
  writer.string(to_text(original_));
  writer.list(settings_of(options_), [&](const std::string& setting) { writer.string(setting); });
  writer.list(catalogues(), [&](const Catalogue* catalogue) { catalogue->write(writer); });
  return seal(writer.take());
}

Program Program::load(std::string_view file, Device* device, int32_t release) {
  ByteReader reader(unseal(file));
  const int64_t saved_by = reader.number();
  try {
    const GraphBuilder builder = from_text(reader.string());
    return {builder.graph(), read_options(reader), reader, device};
  } catch (const Error& error) {
    // A later release may have ops and options that this one lacks, in the same format.
    const bool is_unknown = error.code() == ErrorCode::Argument || error.code() == ErrorCode::File;
    if (saved_by <= release || !is_unknown) throw;
    fail(ErrorCode::File, "it was saved by warpfuse {}, and this is {}, which says: {}",
         release_text(saved_by), release_text(release), error.what());
  }
}

Program::Program(const Graph& graph, const Options& options, ByteReader& catalogues, Device* device)
    : Program(graph, options) {
  catalogues_ =
      catalogues.list([&] { return std::make_unique<const Catalogue>(source(), catalogues); });
  catalogues.expect_end();
  if (device == nullptr) load_for_cpu_if_possible();
  if (device == nullptr || catalogues_.empty()) return;

  const auto serves = [&](const auto& catalogue) { return catalogue->serves(*device); };
  if (std::ranges::none_of(catalogues_, serves)) {
    fail(ErrorCode::File,
         "the saved program is prepared for {}, and not for {} ({}); prepare it for that too",
         join(catalogues_, ", and ", std::mem_fn(&Catalogue::describe)), device->name(),
         device->target().architecture);
  }
  for (const auto& catalogue : catalogues_) {
    if (serves(catalogue)) load_kernels(*catalogue, *device);
  }
}

std::vector<const Catalogue*> Program::catalogues() const {
  std::vector<const Catalogue*> all;
  const std::lock_guard lock(catalogues_mutex_);
  for (const auto& catalogue : catalogues_) all.push_back(catalogue.get());
  return all;
}

void Program::load_kernels(const Catalogue& catalogue, Device& device) const {
  std::vector<const PreparedKernel*> kernels;
  for (const PreparedKernel& kernel : catalogue.kernels()) kernels.push_back(&kernel);
  try {
    kernels_.load(kernels, device);
  } catch (const Error& error) {
    if (catalogue.compiler().empty()) throw;
    fail(error.code(), "{}. The kernel was compiled by {}", error.what(), catalogue.compiler());
  }
  const std::lock_guard lock(catalogues_mutex_);
  loaded_.insert(&catalogue);
}

// A file that is prepared for a GPU as well must load on a machine that has no C++ compiler.
void Program::load_for_cpu_if_possible() const try {
  for (const auto& catalogue : catalogues_) {
    if (catalogue->is_for_cpu()) load_kernels(*catalogue, open_device("cpu"));
  }
} catch (const Error& error) {
  if (error.code() != ErrorCode::Unavailable) throw;
}

// To load a kernel for `cpu` is to compile it.
void Program::check_compiles_nothing(const Catalogue& catalogue) const {
  const std::lock_guard lock(catalogues_mutex_);
  if (!catalogue.is_for_cpu() || loaded_.contains(&catalogue)) return;
  fail(ErrorCode::Unprepared,
       "compile=never, and the kernels for {} were not built when the program was loaded; load it "
       "for the device \"cpu\", on a machine with a C++ compiler",
       catalogue.describe());
}

}  // namespace wf
