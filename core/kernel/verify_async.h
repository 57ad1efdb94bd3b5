// The form of what circular buffering and the tensor cores add to a kernel. Whether the threads
// keep to a protocol (who waits, for how many, and for how many bytes) is for `sim` to find.
#pragma once

#include "core/kernel/verify_context.h"

namespace wf {

// With only the sizes in scope.
void check_tensor_maps(const VerifyContext& at);

// At the tile level.
void check_ring(const VerifyContext& at, const RingPlan& ring);
void check_streaming(const VerifyContext& at, const Copy& copy);
void check_matrix_load(const VerifyContext& at, const Copy& copy);
void check_async(const VerifyContext& at, const SharedMma& mma);

void check_async(const VerifyContext& at, const InitMbarrier& init);
void check_async(const VerifyContext& at, const Arrive& arrive);
void check_async(const VerifyContext& at, const ExpectBytes& expect);
void check_async(const VerifyContext& at, const AwaitPhase& await);
void check_async(const VerifyContext& at, const AsyncMove& move);
void check_async(const VerifyContext& at, const AwaitMoves& await);
void check_async(const VerifyContext& at, const BulkMove& move);
void check_async(const VerifyContext& at, const TensorMove& move);
void check_async(const VerifyContext& at, const NamedBarrier& barrier);
void check_async(const VerifyContext& at, const SetRegisters& set);
void check_async(const VerifyContext& at, const TensorStore& store);
void check_async(const VerifyContext& at, const AwaitStores& await);
void check_async(const VerifyContext& at, const GroupMma& mma);
void check_async(const VerifyContext& at, const FenceMmas& fence);
void check_async(const VerifyContext& at, const AwaitMmas& await);
void check_async(const VerifyContext& at, const FragmentMove& move);
void check_async(const VerifyContext& at, const WarpMma& mma);

// These have no operands.
inline void check_async(const VerifyContext& /*at*/, const CommitMoves& /*commit*/) {}
inline void check_async(const VerifyContext& /*at*/, const ProxyFence& /*fence*/) {}
inline void check_async(const VerifyContext& /*at*/, const PublishMbarriers& /*publish*/) {}
inline void check_async(const VerifyContext& /*at*/, const CommitStores& /*commit*/) {}
inline void check_async(const VerifyContext& /*at*/, const CommitMmas& /*commit*/) {}
inline void check_async(const VerifyContext& /*at*/, const WarpBarrier& /*barrier*/) {}

}  // namespace wf
