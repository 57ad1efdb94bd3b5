// What a plan would launch, for people and for tests. Only what the CUDA compiler alone knows needs
// NVRTC, and that is compiled when first asked for.
#pragma once

#include <cstdint>
#include <deque>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "core/partition/partition.h"
#include "runtime/cuda/nvrtc.h"
#include "runtime/signature.h"

namespace wf {

// It may be used from many threads at once. An unknown key is an error that lists the known ones.
class KernelExplanation {
 public:
  KernelExplanation(const Step& step, const Signature& signature, Target target);

  const std::string& summary() const { return summary_; }
  const std::string& text_for(std::string_view key) const;
  int64_t number_for(std::string_view key) const;

 private:
  const CompileReport& compiled() const;

  Target target_;
  std::string summary_;
  std::vector<std::pair<std::string, std::string>> texts_;
  std::vector<std::pair<std::string, int64_t>> numbers_;
  mutable std::mutex compiling_;
  mutable std::optional<CompileReport> compiled_;
};

class Explanation {
 public:
  // A `note` is a line for the head of the report.
  Explanation(const Partition& partition, const Signature& signature, const Target& target,
              std::string_view note = {});

  const std::string& report() const { return report_; }
  size_t scratch_size() const { return scratch_size_; }
  size_t kernel_count() const { return kernels_.size(); }
  const KernelExplanation& kernel(size_t position) const;

 private:
  std::string report_;
  size_t scratch_size_;
  std::deque<KernelExplanation> kernels_;
};

}  // namespace wf
