#include "core/partition/fusion.h"

#include <algorithm>
#include <map>
#include <memory>
#include <numeric>
#include <queue>
#include <set>

#include "core/error.h"
#include "core/partition/chains.h"
#include "core/position_in.h"
#include "core/schedule/family.h"

namespace wf {
namespace {

// A launch takes about 2 us, in which a card moves this much.
constexpr int64_t kLaunchBytes = int64_t{4} << 20;
// A slot's writer is tried with this many of its readers at a time, which keeps planning linear.
constexpr size_t kReadersTried = 8;

// A tensor that is read under several maps comes from the cache after the first.
int64_t bytes_moved(const Tasks& tasks, const BoundRegion& bound, const std::vector<int>& results) {
  std::vector<int64_t> read(bound.memories.size());
  for (const Access* load : bound.region.loads()) {
    read[load->tensor] =
        tasks.traffic(bound.memories[load->tensor], read[load->tensor], bound.region.bytes(*load));
  }
  int64_t bytes = std::reduce(read.begin(), read.end());
  for (const int slot : results) bytes += tasks.traffic(slot, 0, tasks.bytes_written(slot));
  return bytes;
}

std::variant<Fused, Refusal> try_launch(const Tasks& tasks, const Target& target,
                                        std::vector<int> results,
                                        const std::function<bool(int)>& computes,
                                        bool divisible = true) {
  std::variant<BoundRegion, Refusal> built = tasks.build(results, computes, divisible);
  if (auto* refusal = std::get_if<Refusal>(&built)) return std::move(*refusal);
  auto& bound = std::get<BoundRegion>(built);
  if (divisible) {
    if (auto refusal = refuse_beside_products(tasks.products(), bound)) return std::move(*refusal);
  }
  const std::optional<Family> family = best_family(bound.region, target);
  if (!family) return Refusal{"no family takes their reductions together"};
  const int64_t bytes = bytes_moved(tasks, bound, results);
  return Fused{std::move(bound), std::move(results), *family, bytes};
}

// The slots that must be filled before a launch: those that it loads, and those that it overwrites.
std::vector<int> needs_of(const Tasks& tasks, const Fused& fused) {
  std::vector<int> needs = fused.bound.reads;
  for (const int slot : fused.results) {
    if (tasks[slot].predecessor) position_in(needs, *tasks[slot].predecessor);
  }
  return needs;
}

// Groups of slots, each filled by one launch. A group goes by the number of one of its slots.
class Fuser {
 public:
  Fuser(const Tasks& tasks, const Target& target)
      : tasks_(tasks),
        target_(target),
        parent_(tasks.size()),
        readers_(tasks.size()),
        groups_(tasks.size()),
        seen_in_(tasks.size()) {
    std::iota(parent_.begin(), parent_.end(), 0);
  }

  std::vector<Fused> run() {
    start_groups();
    for (const int id : live_groups()) propose(id);
    while (!candidates_.empty()) {
      const Candidate candidate = candidates_.top();
      candidates_.pop();
      if (is_current(candidate.a, candidate.time) && is_current(candidate.b, candidate.time)) {
        try_pair(candidate.a, candidate.b);
      }
    }
    return launches_in_order();
  }

 private:
  struct Refused {
    std::string reason;
    int time;
  };

  struct Group {
    Fused fused;
    std::vector<int> reads;           // see needs_of
    int64_t depth = 0;                // greater than that of every group that it must follow
    int formed = 0;                   // the time of its last change
    std::map<int, Refused> refusals;  // by the other group
  };

  struct Candidate {
    int64_t shared_bytes;
    int smallness;  // among equals the small go first, so a long chain fuses as a balanced tree
    int a;
    int b;
    int time;
    auto operator<=>(const Candidate&) const = default;
  };

  Group& group(int id) const {
    if (!groups_[id]) fail(ErrorCode::Internal, "partition: no launch fills slot {}", id);
    return *groups_[id];
  }

  int group_of(int slot) {
    while (parent_[slot] != slot) slot = parent_[slot] = parent_[parent_[slot]];
    return slot;
  }

  bool is_current(int id, int time) const { return groups_[id] && groups_[id]->formed <= time; }

  std::vector<int> live_groups() const {
    std::vector<int> ids;
    for (int id = 0; id < tasks_.size(); ++id) {
      if (groups_[id]) ids.push_back(id);
    }
    return ids;
  }

  void start_groups() {
    const std::map<int, std::vector<int>> chains = find_chains(tasks_);
    std::vector<int> pending = tasks_.results();
    while (!pending.empty()) {
      const int slot = pending.back();
      pending.pop_back();
      if (tasks_.is_input(slot) || groups_[slot]) continue;
      const auto chain = chains.find(slot);
      std::optional<Fused> fused;
      if (chain != chains.end()) fused = try_chain(slot, chain->second);
      const Group& own = install(slot, fused ? std::move(*fused) : alone(slot), tasks_.rank(slot));
      pending.insert(pending.end(), own.reads.begin(), own.reads.end());
    }
  }

  std::optional<Fused> try_chain(int last, const std::vector<int>& slots) {
    const auto inside = [&](int slot) { return std::ranges::binary_search(slots, slot); };
    auto whole = try_launch(tasks_, target_, {last}, inside);
    if (std::holds_alternative<Refusal>(whole)) return std::nullopt;
    for (const int slot : slots) parent_[slot] = last;
    return std::get<Fused>(std::move(whole));
  }

  Fused alone(int slot) const {
    const auto itself = [&](int other) { return other == slot; };
    auto built = try_launch(tasks_, target_, {slot}, itself, /*divisible=*/false);
    if (const auto* refusal = std::get_if<Refusal>(&built)) {
      fail(ErrorCode::Internal, "partition: a single value was refused: {}", refusal->reason);
    }
    return std::get<Fused>(std::move(built));
  }

  const Group& install(int id, Fused fused, int64_t depth) {
    std::vector<int> reads = needs_of(tasks_, fused);
    for (const int slot : reads) readers_[slot].insert(id);
    groups_[id] = std::make_unique<Group>(Group{std::move(fused), std::move(reads), depth, time_});
    return *groups_[id];
  }

  // A group follows those that write what it reads, and those that read what it overwrites.
  std::vector<int> before(int id) {
    std::vector<int> found;
    for (const int slot : group(id).reads) {
      if (!tasks_.is_input(slot)) found.push_back(group_of(slot));
    }
    for (const int slot : group(id).fused.results) {
      const std::optional<int> old = tasks_[slot].predecessor;
      if (old) found.insert(found.end(), readers_[*old].begin(), readers_[*old].end());
    }
    std::erase(found, id);
    return found;
  }

  std::vector<int> after(int id) {
    std::vector<int> found;
    for (const int slot : group(id).fused.results) {
      found.insert(found.end(), readers_[slot].begin(), readers_[slot].end());
    }
    for (const int slot : group(id).reads) {
      const std::optional<int> next = tasks_[slot].successor;
      if (next && groups_[group_of(*next)]) found.push_back(group_of(*next));
    }
    std::erase(found, id);
    return found;
  }

  // Its producers, its consumers, and the nearest groups that read what it reads.
  void propose(int id) {
    const Group& own = group(id);
    std::map<int, int64_t> shared;
    for (const int slot : own.reads) {
      // Fusing with the writer may save the write as well.
      if (!tasks_.is_input(slot)) shared[group_of(slot)] += 2 * tasks_.traffic(slot);
      const std::set<int>& readers = readers_[slot];
      const auto self = readers.find(id);
      if (self != readers.begin()) shared[*std::prev(self)] += tasks_.traffic(slot);
      if (std::next(self) != readers.end()) shared[*std::next(self)] += tasks_.traffic(slot);
    }
    for (const int slot : own.fused.results) {
      auto reader = readers_[slot].begin();
      for (size_t i = 0; i < std::min(kReadersTried, readers_[slot].size()); ++i) {
        shared[*reader++] += 2 * tasks_.traffic(slot);
      }
    }
    for (const auto& [other, bytes] : shared) {
      const size_t nodes = own.fused.bound.values.size() + group(other).fused.bound.values.size();
      candidates_.push({bytes, -static_cast<int>(nodes), id, other, time_});
    }
  }

  // Whether `late` needs something that a third group makes from what `early` makes.
  bool has_detour(int early, int late) {
    const int64_t floor = group(early).depth;
    ++searches_;
    std::vector<int> pending = {late};
    while (!pending.empty()) {
      const int id = pending.back();
      pending.pop_back();
      for (const int producer : before(id)) {
        if (producer == early && id != late) return true;
        if (group(producer).depth > floor &&
            std::exchange(seen_in_[producer], searches_) != searches_) {
          pending.push_back(producer);
        }
      }
    }
    return false;
  }

  std::variant<Fused, Refusal> unite(int early, int late) {
    if (has_detour(early, late)) return Refusal{"another kernel must run between them"};
    const auto inside = [&](int id) { return id == early || id == late; };
    std::vector<int> results;
    int64_t apart = kLaunchBytes;
    for (const int id : {early, late}) {
      apart += group(id).fused.bytes;
      for (const int slot : group(id).fused.results) {
        const std::optional<int> old = tasks_[slot].predecessor;
        if (old && inside(group_of(*old))) return Refusal{"one writes over what the other writes"};
        const bool scratch = tasks_[slot].memory.kind == Memory::Kind::Scratch;
        if (!scratch || !std::ranges::all_of(readers_[slot], inside)) results.push_back(slot);
      }
    }
    if (results.empty()) return Refusal{"nothing reads their results"};
    auto joined = try_launch(tasks_, target_, std::move(results),
                             [&](int slot) { return inside(group_of(slot)); });
    const auto* fused = std::get_if<Fused>(&joined);
    if (fused == nullptr) return joined;
    if (fused->bytes > apart) return Refusal{"one kernel would move more bytes"};
    // Under a composed map, a piece of a concatenation may no longer be provably unused.
    for (const int slot : fused->bound.reads) {
      const bool always_there = tasks_.is_input(slot) && !tasks_[slot].successor;
      if (!always_there && !readers_[slot].contains(early) && !readers_[slot].contains(late)) {
        return Refusal{"one kernel would need a value that neither does"};
      }
    }
    return joined;
  }

  // Whether `late` has refused `early`, and neither has changed since.
  bool has_refused(int late, int early) const {
    const auto found = group(late).refusals.find(early);
    return found != group(late).refusals.end() && is_current(early, found->second.time);
  }

  void try_pair(int early, int late) {
    if (group(early).depth > group(late).depth) std::swap(early, late);
    if (has_refused(late, early) || has_refused(early, late)) return;

    std::variant<Fused, Refusal> joined = unite(early, late);
    if (auto* refusal = std::get_if<Refusal>(&joined)) {
      group(late).refusals[early] = {std::move(refusal->reason), time_};
      return;
    }
    ++time_;
    const int64_t depth = group(late).depth;
    for (const int id : {early, late}) {
      for (const int slot : group(id).reads) readers_[slot].erase(id);
    }
    groups_[early].reset();
    parent_[early] = late;
    install(late, std::get<Fused>(std::move(joined)), depth);
    push_back_followers(late);
    propose(late);
  }

  void push_back_followers(int moved) {
    std::vector<int> pending = {moved};
    while (!pending.empty()) {
      const int id = pending.back();
      pending.pop_back();
      const int64_t least = group(id).depth + 1;
      for (const int follower : after(id)) {
        int64_t& depth = group(follower).depth;
        if (depth >= least) continue;
        depth = least;
        pending.push_back(follower);
      }
    }
  }

  std::vector<Fused> launches_in_order() {
    std::vector<int> order = live_groups();
    std::ranges::stable_sort(order, {}, [&](int id) { return group(id).depth; });
    std::map<int, size_t> positions;
    // A Put of no values has held its place in the order, and has nothing to launch.
    std::erase_if(order, [&](int id) { return group(id).fused.bound.region.stores.empty(); });
    for (const int id : order) positions.emplace(id, positions.size());

    std::vector<Fused> launches;
    for (const int id : order) {
      Group& own = group(id);
      std::erase_if(own.refusals,
                    [&](const auto& entry) { return !positions.contains(entry.first); });
      own.fused.reason = join(own.refusals, "; ", [&](const auto& entry) {
        return text("apart from kernel {} because {}", positions.at(entry.first),
                    entry.second.reason);
      });
      launches.push_back(std::move(own.fused));
    }
    return launches;
  }

  const Tasks& tasks_;
  const Target& target_;
  std::vector<int> parent_;                     // for each slot, towards its group
  std::vector<std::set<int>> readers_;          // for each slot, the groups that load it
  std::vector<std::unique_ptr<Group>> groups_;  // by number
  std::vector<int> seen_in_;  // for each group, the last search for a detour that met it
  int searches_ = 0;
  std::priority_queue<Candidate> candidates_;
  int time_ = 0;  // counts the fusions made
};

}  // namespace

std::vector<Fused> fuse(Tasks& tasks, const Target& target) {
  std::vector<Fused> launches;
  auto whole = try_launch(tasks, target, tasks.results(), [](int) { return false; });
  auto* fused = std::get_if<Fused>(&whole);
  const auto is_input = [&](int slot) { return tasks.is_input(slot); };
  if (fused != nullptr && std::ranges::all_of(needs_of(tasks, *fused), is_input)) {
    if (!fused->bound.region.stores.empty()) launches.push_back(std::move(*fused));
    return launches;
  }
  tasks.cut(target);
  launches = Fuser(tasks, target).run();
  const std::string why =
      fused != nullptr ? "a scatter takes a launch of its own" : std::get<Refusal>(whole).reason;
  for (size_t i = 1; i < launches.size(); ++i) {
    if (launches[i].reason.empty())
      launches[i].reason = "the graph is not one kernel because " + why;
  }
  return launches;
}

}  // namespace wf
