// Follows every path through the kernel to see who holds each piece of storage. It shares no
// reasoning with the pass that assigned them.
#include <map>
#include <set>

#include "core/kernel/verify_parts.h"
#include "core/match.h"
#include "core/text.h"

namespace wf {
namespace {

// What may have happened to a shared buffer.
struct Use {
  bool since_barrier = false;
  bool since_cluster_barrier = false;
  bool in_flight = false;  // another block has stored to it since then
  std::optional<BufferId> displaced_by;

  bool operator==(const Use&) const = default;
};

struct State {
  std::vector<std::optional<BufferId>> holders;  // of each register storage, if on every path
  std::map<BufferId, Use> uses;

  // Adds the paths of `other`.
  void merge(const State& other) {
    for (size_t i = 0; i < holders.size(); ++i) {
      if (holders[i] != other.holders[i]) holders[i].reset();
    }
    for (const auto& [id, theirs] : other.uses) {
      Use& use = uses[id];
      use = {use.since_barrier || theirs.since_barrier,
             use.since_cluster_barrier || theirs.since_cluster_barrier,
             use.in_flight || theirs.in_flight, std::max(use.displaced_by, theirs.displaced_by)};
    }
  }

  bool operator==(const State&) const = default;
};

bool overlap(const Buffer& a, const Buffer& b) {
  return a.offset < b.offset + b.bytes() && b.offset < a.offset + a.bytes();
}

// No barrier ends the life of these, since loads and arrivals may still be on their way.
bool keeps_its_bytes(const Buffer& buffer) {
  return buffer.sharing == Sharing::Ring || buffer.sharing == Sharing::Mbarriers;
}

class SharingChecker {
 public:
  explicit SharingChecker(const Kernel& kernel) : kernel_(kernel) {}

  void follow(const Block& block, State& state) const {
    for (const Statement& statement : block) {
      match(
          statement.kind(), [&](const For& loop) { follow(loop, state); },
          [&](const If& branch) {
            State otherwise = state;
            follow(branch.then, state);
            follow(branch.otherwise, otherwise);
            state.merge(otherwise);
          },
          [&](const Elect& elect) {
            const State others = state;
            follow(elect.body, state);
            state.merge(others);
          },
          [&](const Roles& roles) { follow(roles, statement, state); },
          [&](const Barrier& barrier) { pass(barrier, state); },
          [&](const NamedBarrier& barrier) {
            // Where the id varies, each group passes alone, and another may still be behind.
            if (barrier.id.is_constant()) pass(Barrier{}, state);
          },
          [&](const Claim& claim) { holder_of(claim.buffer, statement, state) = claim.buffer; },
          [&](const auto&) {
            for (const BufferId id : buffers_of(statement)) touch(id, statement, state);
          });
    }
    for (const Statement& statement : block) {
      const auto* claim = std::get_if<Claim>(&statement.kind());
      if (claim != nullptr) holder_of(claim->buffer, statement, state).reset();
    }
  }

 private:
  // It may run any number of times.
  void follow(const For& loop, State& state) const {
    while (true) {
      State after = state;
      follow(loop.body, after);
      after.merge(state);
      if (after == state) return;
      state = std::move(after);
    }
  }

  // Each role has registers of its own, and no barrier of one holds back the other.
  void follow(const Roles& roles, const Statement& statement, State& state) const {
    State async = state;
    follow(roles.async, async);
    follow(roles.compute, state);
    const std::set<BufferId> of_compute = shared_buffers_in(roles.compute);
    for (const BufferId a : shared_buffers_in(roles.async)) {
      for (const BufferId b : of_compute) {
        if (a == b || !overlap(kernel_.buffers[a], kernel_.buffers[b])) continue;
        reject(statement, text("{} and {} overlap, and each role uses one", name(a), name(b)));
      }
    }
  }

  std::set<BufferId> shared_buffers_in(const Block& block) const {
    std::set<BufferId> ids;
    for_each_statement(block, [&](const Statement& statement) {
      for (const BufferId id : buffers_of(statement)) {
        if (kernel_.buffers[id].space == Space::Shared) ids.insert(id);
      }
    });
    return ids;
  }

  static void pass(const Barrier& barrier, State& state) {
    for (auto& [id, use] : state.uses) {
      use.since_barrier = false;
      if (barrier.scope == Barrier::Scope::Cluster)
        use.since_cluster_barrier = use.in_flight = false;
    }
  }

  std::optional<BufferId>& holder_of(BufferId id, const Statement& statement, State& state) const {
    const std::optional<int> storage = kernel_.buffers[id].storage;
    if (!storage) reject(statement, text("{} has storage of its own", name(id)));
    return state.holders[*storage];
  }

  void touch(BufferId id, const Statement& statement, State& state) const {
    const Buffer& buffer = kernel_.buffers[id];
    if (buffer.space == Space::Shared) touch_shared(id, statement, state);
    if (buffer.storage && state.holders[*buffer.storage] != id) {
      reject(statement, text("{} may not hold storage{} here", buffer.name, *buffer.storage));
    }
  }

  void touch_shared(BufferId id, const Statement& statement, State& state) const {
    const auto* move = std::get_if<Move>(&statement.kind());
    const bool remote = move != nullptr && move->peer;
    Use& own = state.uses[id];
    if (own.displaced_by) {
      reject(statement,
             text("{} is live, but {} has taken its bytes", name(id), name(*own.displaced_by)));
    }
    own = {true, true, own.in_flight || remote};
    for (auto& [other, use] : state.uses) {
      if (other == id || !overlap(kernel_.buffers[id], kernel_.buffers[other])) continue;
      if (keeps_its_bytes(kernel_.buffers[id]) || keeps_its_bytes(kernel_.buffers[other])) {
        reject(statement, text("{} overlaps {}, but rings and mbarriers share no bytes", name(id),
                               name(other)));
      }
      const bool needs_cluster = use.in_flight || (remote && use.since_cluster_barrier);
      if (needs_cluster || use.since_barrier) {
        reject(statement, text("{} takes the bytes of {} with no {} between", name(id), name(other),
                               needs_cluster ? "cluster barrier" : "barrier"));
      }
      use.displaced_by = id;
    }
  }

  const std::string& name(BufferId id) const { return kernel_.buffers[id].name; }

  [[noreturn]] void reject(const Statement& statement, const std::string& problem) const {
    reject_kernel(kernel_, &statement, problem);
  }

  const Kernel& kernel_;
};

}  // namespace

void verify_sharing(const Kernel& kernel) {
  State state{.holders = std::vector<std::optional<BufferId>>(kernel.register_storage.size())};
  SharingChecker(kernel).follow(kernel.body, state);
}

}  // namespace wf
