// How an index that is out of range gets from the place that finds it to an error message.
//
// A record packs the index and the size into one word, so that a kernel can report both with a
// single store. Each op that checks indices has a word of its own, which tells the op.
#pragma once

#include <cstdint>

#include "core/graph/op.h"

namespace wf {

constexpr int kFaultWords = static_cast<int>(Op::Assign) - static_cast<int>(Op::Take) + 1;

constexpr bool checks_indices(Op op) { return op >= Op::Take && op <= Op::Assign; }
constexpr int fault_word_of(Op op) { return static_cast<int>(op) - static_cast<int>(Op::Take); }
constexpr Op op_of_fault_word(int word) {
  return static_cast<Op>(word + static_cast<int>(Op::Take));
}

// 0 if `reach` elements from `index` lie in an axis of `size`, and a record if not. A negative
// index counts from the end, and a negative reach runs towards the front.
uint64_t index_fault(int64_t index, int64_t size, int64_t reach);

// Throws the error that `record` stands for, unless it is 0.
void raise_if_fault(Op origin, uint64_t record);

}  // namespace wf
