#include "runtime/staging.h"

#include <algorithm>
#include <map>

#include "core/text.h"

namespace wf {
namespace {

constexpr int kCopyingThreads = 256;

using Argument = std::pair<Memory::Kind, int64_t>;

const ArgumentLayout* layout_of(const Memory& memory, const CallLayout& layout) {
  if (memory.kind == Memory::Kind::Input) return &layout.inputs[memory.position];
  return memory.kind == Memory::Kind::Output ? &layout.outputs[memory.position] : nullptr;
}

// Each as the plan expects it.
std::map<Argument, Memory> find_misfits(const Plan& plan, const CallLayout& layout) {
  std::map<Argument, Memory> misfits;
  for (size_t step = 0; step < plan.kernels.size(); ++step) {
    const std::vector<Memory>& tensors = plan.partition.steps[step].tensors;
    for (size_t i = 0; i < tensors.size(); ++i) {
      const ArgumentLayout* given = layout_of(tensors[i], layout);
      if (given == nullptr) continue;
      if (given->strides != tensors[i].strides ||
          given->alignment < plan.kernels[step]->kernel.buffers[i].alignment) {
        misfits.emplace(Argument{tensors[i].kind, tensors[i].position}, tensors[i]);
      }
    }
  }
  return misfits;
}

Step copy_between(const Memory& from, const Memory& to, const PreparedKernel& copier) {
  Step step{.name = copier.kernel.name, .tensors = {from, to}};
  for (size_t axis = 0; axis < from.shape.size(); ++axis) {
    step.sizes.insert(step.sizes.end(), {from.shape[axis], from.strides[axis], to.strides[axis]});
  }
  return step;
}

}  // namespace

Step copying_step(size_t rank, int element_bytes, const Target& target) {
  const DType dtype = *std::ranges::find_if(all_dtypes(), [&](DType each) {
    return kind_of(each) == DTypeKind::Unsigned && size_of(each) == element_bytes;
  });
  Region region{.tensors = {2, Tensor{dtype, element_bytes}}, .index_dtype = DType::I64};
  const auto add_size = [&](Range range) {
    return region.sizes.emplace_back(Index::variable(text("n{}", region.sizes.size()), range));
  };
  Access from{0};
  Access to{1};
  for (size_t axis = 0; axis < rank; ++axis) {
    const Index variable = Index::counter(text("a{}", axis), Range::kUnbounded);
    region.axes.push_back({variable, add_size({1, Range::kUnbounded})});
    from.address = from.address + variable * add_size({});
    to.address = to.address + variable * add_size({});
  }
  region.nodes.push_back({dtype, Load{from}});
  region.stores.push_back({to, 0, region.all_axes()});
  const Schedule schedule{.family = Family::Pointwise,
                          .threads = {target.is_cpu() ? 1 : kCopyingThreads, 1, 1},
                          .vector = target.is_cpu() ? kMaxLanes : 1};
  return {.region = std::move(region), .schedule = schedule, .name = "staging_copy"};
}

bool fits_layout(const Plan& plan, const CallLayout& layout) {
  return find_misfits(plan, layout).empty();
}

void stage_misfits(Plan& plan, const Signature& signature, const CallLayout& layout,
                   const FindCopier& copier_for) {
  std::vector<Step>& steps = plan.partition.steps;
  int64_t& end = plan.partition.scratch_bytes;
  std::vector<std::pair<Step, const PreparedKernel*>> before;
  std::vector<std::pair<Step, const PreparedKernel*>> after;
  for (const auto& [argument, dense] : find_misfits(plan, layout)) {
    const ArgumentLayout& given = *layout_of(dense, layout);
    const Memory actual{dense.kind, dense.position, dense.shape, given.strides};
    const Memory staged{Memory::Kind::Scratch, ceil_div(end, kScratchAlignment) * kScratchAlignment,
                        dense.shape, dense.strides};
    end = staged.position + element_count(dense.shape) * size_of(given.dtype);
    for (Step& step : steps) {
      std::ranges::replace_if(
          step.tensors,
          [&](const Memory& memory) {
            return memory.kind == actual.kind && memory.position == actual.position;
          },
          staged);
    }

    const PreparedKernel* copier = copier_for(dense.shape.size(), size_of(given.dtype));
    const bool is_input = dense.kind == Memory::Kind::Input;
    if (is_input) before.emplace_back(copy_between(actual, staged, *copier), copier);
    if (!is_input || signature.inputs[dense.position].written) {
      after.emplace_back(copy_between(staged, actual, *copier), copier);
    }
  }
  for (auto& [step, copier] : before) {
    steps.insert(steps.begin(), std::move(step));
    plan.kernels.insert(plan.kernels.begin(), copier);
  }
  for (auto& [step, copier] : after) {
    steps.push_back(std::move(step));
    plan.kernels.push_back(copier);
  }
}

}  // namespace wf
