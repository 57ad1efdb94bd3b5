#include <algorithm>
#include <map>
#include <set>

#include "core/lower/passes.h"
#include "core/lower/thread_view.h"

namespace wf {
namespace {

using Scope = Barrier::Scope;

// Buffers in which threads may have touched each other's elements, each with the scope of the
// barrier that it still needs.
class Unsettled {
 public:
  void add(BufferId id, Scope scope) { scopes_[id] = std::max(scopes_[id], scope); }

  void add(const Unsettled& other) {
    for (const auto& [id, scope] : other.scopes_) add(id, scope);
  }

  void pass(Barrier barrier) {
    std::erase_if(scopes_, [&](const auto& entry) { return entry.second <= barrier.scope; });
  }

  std::optional<Scope> needed_by(BufferId id) const {
    const auto found = scopes_.find(id);
    return found == scopes_.end() ? std::nullopt : std::optional(found->second);
  }

 private:
  std::map<BufferId, Scope> scopes_;
};

struct Hazards {
  Unsettled written;
  Unsettled touched;

  void add(const Hazards& other) {
    written.add(other.written);
    touched.add(other.touched);
  }

  void pass(Barrier barrier) {
    written.pass(barrier);
    touched.pass(barrier);
  }
};

class Protector {
 public:
  explicit Protector(const Kernel& kernel) : kernel_(kernel) {
    for_each_statement(kernel.body, [&](const Statement& statement) {
      const auto* copy = std::get_if<Copy>(&statement.kind());
      if (copy != nullptr && copy->to_cluster) pushed_.insert(copy->to);
    });
  }

  void protect_kernel(Block& body) const {
    Hazards hazards;
    protect(body, hazards);
    // No block may exit while another's store is on its way to it.
    const auto in_flight = [&](BufferId id) { return hazards.written.needed_by(id).has_value(); };
    if (std::ranges::any_of(pushed_, in_flight)) wait(Scope::Cluster, body, hazards);
  }

 private:
  void protect(Block& block, Hazards& hazards) const {
    for (Statement& statement : std::exchange(block, {})) {
      if (auto* loop = std::get_if<For>(&statement.kind())) {
        // The body follows what comes before the loop or its own end, and may not run at all.
        for (int pass = 0; pass < 2; ++pass) {
          Hazards inside = hazards;
          protect(loop->body, inside);
          hazards.add(inside);
        }
      } else if (auto* branch = std::get_if<If>(&statement.kind())) {
        Hazards otherwise = hazards;
        protect(branch->then, hazards);
        protect(branch->otherwise, otherwise);
        hazards.add(otherwise);
      } else if (auto* roles = std::get_if<Roles>(&statement.kind())) {
        protect(roles->compute, hazards);
      } else if (const auto* copy = std::get_if<Copy>(&statement.kind())) {
        const std::optional<Scope> needed =
            std::max(hazards.written.needed_by(copy->from), hazards.touched.needed_by(copy->to));
        if (needed) wait(*needed, block, hazards);
        note(*copy, hazards);
      } else if (const auto* barrier = std::get_if<Barrier>(&statement.kind())) {
        hazards.pass(*barrier);
      }
      block.push_back(std::move(statement));
    }
  }

  // A barrier that is there already is too narrow, and is widened.
  static void wait(Scope scope, Block& block, Hazards& hazards) {
    if (!block.empty() && std::holds_alternative<Barrier>(block.back().kind())) block.pop_back();
    block.emplace_back(Barrier{scope});
    hazards.pass({scope});
  }

  void note(const Copy& copy, Hazards& hazards) const {
    if (const std::optional<Scope> scope = sharers_of(copy.to)) {
      hazards.written.add(copy.to, *scope);
      hazards.touched.add(copy.to, *scope);
    }
    const bool global = kernel_.buffers[copy.from].space == Space::Global;
    if (const std::optional<Scope> scope = global ? replicas_of(copy.to) : sharers_of(copy.from)) {
      hazards.touched.add(copy.from, *scope);
    }
  }

  // The threads that may touch one element of a shared buffer, if they are several.
  std::optional<Scope> sharers_of(BufferId id) const {
    const Buffer& buffer = kernel_.buffers[id];
    if (buffer.space != Space::Shared || buffer.sharing > Sharing::Group) return std::nullopt;
    if (buffer.sharing == Sharing::Group) return Scope::Group;
    return pushed_.contains(id) ? Scope::Cluster : Scope::Block;
  }

  // In global memory an element belongs to one thread, unless a tile has replicas that load it too.
  std::optional<Scope> replicas_of(BufferId tile) const {
    const Layout& layout = kernel_.buffers[tile].layout;
    if (layout.count(Unit::Block) < kernel_.cluster) return Scope::Cluster;
    const int threads = compute_team(kernel_, kernel_.threads()).size();
    if (layout.count(Unit::Lane) * layout.count(Unit::Warp) < threads) return Scope::Block;
    return std::nullopt;
  }

  const Kernel& kernel_;
  std::set<BufferId> pushed_;  // the shared buffers that other blocks store to
};

bool is_cluster_barrier(const Statement& statement) {
  const auto* barrier = std::get_if<Barrier>(&statement.kind());
  return barrier != nullptr && barrier->scope == Scope::Cluster;
}

bool involves_cluster(const Statement& statement) {
  for (const Block* inner : inner_blocks(statement)) {
    if (std::ranges::any_of(*inner, involves_cluster)) return true;
  }
  const auto* copy = std::get_if<Copy>(&statement.kind());
  return copy != nullptr ? copy->to_cluster : is_cluster_barrier(statement);
}

bool publishes(const Statement& outer) {
  const auto* branch = std::get_if<If>(&outer.kind());
  return branch != nullptr && has_statement<PublishMbarriers>(branch->then);
}

// Arriving first and waiting as late as possible hides the rendezvous behind the kernel's loads.
void await_peers(Block& body) {
  const auto first = std::ranges::find_if(body, involves_cluster);
  if (first == body.end() || is_cluster_barrier(*first)) return;
  body.insert(first, Rendezvous{Rendezvous::Half::Wait});
  const auto setup = std::ranges::find_if(body, publishes);
  body.insert(setup == body.end() ? body.begin() : setup + 1, Rendezvous{Rendezvous::Half::Arrive});
}

}  // namespace

Kernel synchronise(Kernel kernel) {
  Protector(kernel).protect_kernel(kernel.body);
  await_peers(kernel.body);
  return kernel;
}

}  // namespace wf
