#include "runtime/rehearsal.h"

#include <bit>

#include "runtime/fault_words.h"

namespace wf {
namespace {

// A copy of this many caches, which touches twice as many, leaves nothing else in the cache.
constexpr size_t kCachesToCopy = 2;

}  // namespace

Rehearsal::Rehearsal(Device& device, Stream stream, const Signature& signature, const Call& call,
                     const Plan& plan, int64_t scratch_bytes)
    : device_(device), stream_(stream), timer_(device.create_timer()) {
  for (const TensorViews side : {call.inputs, call.outputs}) {
    for (const TensorView* tensor : side) views_.push_back(*tensor);
  }
  for (const TensorView& view : views_) tensors_.push_back(&view);
  const size_t inputs = call.inputs.size();
  call_ = {TensorViews(tensors_).first(inputs), TensorViews(tensors_).subspan(inputs)};

  std::vector<Copy> updated;
  for (size_t i = 0; i < inputs; ++i) {
    const Footprint footprint = plan.footprints.inputs[i];
    if (signature.inputs[i].written && !footprint.empty())
      updated.push_back(replace(views_[i], footprint));
  }
  for (size_t i = 0; i < call.outputs.size(); ++i)
    replace(views_[inputs + i], plan.footprints.outputs[i]);
  scratch_ = allocate(scratch_bytes);
  faults_ = reinterpret_cast<const FaultWords*>(allocate(sizeof(FaultWords)));
  const size_t evicting = kCachesToCopy * device.cache_bytes();
  if (evicting > 0) eviction_ = {allocate(evicting), allocate(evicting), evicting};

  // Left to itself, a position that counts up would run out of range, and a value that decays would
  // become denormal. A cache of which a call writes one row is too large to restore each time.
  size_t moved = 0;
  for (const Step& step : plan.partition.steps) moved += step.bytes;
  for (const Copy& copy : updated) {
    device.copy(copy.to, copy.from, copy.bytes, stream);
    if (copy.bytes <= moved) restorations_.push_back(copy);
  }
}

// After a failure, work on the stand-ins may still be under way.
Rehearsal::~Rehearsal() {
  try {
    timer_->start(stream_);
    timer_->stop(stream_);
    timer_->seconds();
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): then the device has stopped
  }
}

double Rehearsal::seconds(const Launcher& launcher) {
  restore_updated();
  return time(launcher, std::nullopt);
}

std::vector<double> Rehearsal::seconds_of_each(const Launcher& launcher) {
  restore_updated();
  std::vector<double> times(launcher.plan().partition.steps.size());
  for (size_t step = 0; step < times.size(); ++step) times[step] = time(launcher, step);
  return times;
}

void Rehearsal::restore_updated() {
  for (const Copy& copy : restorations_) device_.copy(copy.to, copy.from, copy.bytes, stream_);
}

double Rehearsal::time(const Launcher& launcher, std::optional<size_t> only) {
  // This also keeps a GPU busy while the host enqueues, so that no time is the host's.
  device_.copy(eviction_.to, eviction_.from, eviction_.bytes, stream_);
  timer_->start(stream_);
  launcher.rehearse(call_, stream_, scratch_, faults_, only);
  timer_->stop(stream_);
  return timer_->seconds();
}

std::byte* Rehearsal::allocate(size_t bytes) { return memory_.emplace_back(device_, bytes).data(); }

Rehearsal::Copy Rehearsal::replace(TensorView& view, Footprint footprint) {
  const uintptr_t lowest = view.address() + footprint.begin;
  const auto bytes = static_cast<size_t>(footprint.end - footprint.begin);
  const size_t misalignment = lowest % kScratchAlignment;
  std::byte* stand_in = allocate(misalignment + bytes) + misalignment;
  view.data = stand_in - footprint.begin;
  view.byte_offset = 0;
  return {stand_in, std::bit_cast<const void*>(lowest), bytes};
}

}  // namespace wf
