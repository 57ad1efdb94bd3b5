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
#include "runtime/graph_picture.h"
#include "runtime/profile.h"
#include "runtime/signature.h"

namespace wf {

template <typename Value>
using KeyedTable = std::vector<std::pair<std::string, Value>>;

// It may be used from many threads at once. An unknown key is an error that lists the known ones.
class KernelExplanation {
 public:
  KernelExplanation(const Step& step, const Signature& signature, Target target);
  void add_time(double seconds, double copy_bandwidth);

  // Its part of the report, by heading. A line that has none goes on from the one before.
  const KeyedTable<std::string>& lines() const { return lines_; }
  const std::string& text_for(std::string_view key) const;
  int64_t number_for(std::string_view key) const;
  double measurement_for(std::string_view key) const;

 private:
  const CompileReport& compiled() const;

  Target target_;
  KeyedTable<std::string> lines_;
  KeyedTable<std::string> texts_;
  KeyedTable<int64_t> numbers_;
  KeyedTable<double> measurements_;
  mutable std::mutex compiling_;
  mutable std::optional<CompileReport> compiled_;
};

// What is known of a plan besides its steps.
struct PlanContext {
  std::string note;  // a line for the head of the report
  GraphPicture picture;
  std::optional<Profile> profile;
};

class Explanation {
 public:
  Explanation(const Partition& partition, const Signature& signature, const Target& target,
              PlanContext context = {});

  const std::string& report() const { return report_; }
  const std::vector<std::string>& head() const { return head_; }  // the report's first lines
  const GraphPicture& picture() const { return picture_; }
  bool is_for_cpu() const { return is_for_cpu_; }
  bool is_profiled() const { return !measurements_.empty(); }
  size_t scratch_size() const { return scratch_size_; }
  double measurement_for(std::string_view key) const;
  size_t kernel_count() const { return kernels_.size(); }
  const KernelExplanation& kernel(size_t position) const;

 private:
  std::string report_;
  std::vector<std::string> head_;
  GraphPicture picture_;
  bool is_for_cpu_;
  size_t scratch_size_;
  KeyedTable<double> measurements_;
  std::deque<KernelExplanation> kernels_;
};

}  // namespace wf
