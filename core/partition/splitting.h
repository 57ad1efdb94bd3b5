// Turns one launch into those that spread its reductions over many blocks (see region/split.h).
#pragma once

#include <optional>

#include "core/partition/fusion.h"
#include "core/region/split.h"

namespace wf {

struct SplitLaunch {
  Fused partial;                // its results are those of all three
  std::optional<Fused> finish;  // none if nothing needs the reductions
  std::optional<Fused> rest;
};

SplitLaunch split_launch(Tasks& tasks, Fused whole, Split split, const Target& target);

}  // namespace wf
