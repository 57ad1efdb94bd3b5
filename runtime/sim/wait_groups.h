// The work in one queue of a block's threads that they have not yet waited for.
#pragma once

#include <algorithm>
#include <vector>

#include "core/text.h"
#include "runtime/sim/ordering.h"

namespace wf::sim {

class WaitGroups {
 public:
  WaitGroups(const Program& program, Ordering& ordering, Queue queue)
      : program_(program),
        ordering_(ordering),
        queue_(queue),
        threads_(program.kernel->threads()) {}

  void add(const Site& move) { threads_[move.thread].uncommitted = move; }

  void commit(const Site& site) {
    Thread& thread = threads_[site.thread];
    thread.commits.push_back(site);
    thread.uncommitted = {};
  }

  void await(const Site& site, int pending) {
    std::vector<Site>& commits = threads_[site.thread].commits;
    const auto landed = std::ssize(commits) - std::max(pending, 0);
    if (landed <= 0) return;
    ordering_.land(site, queue_, commits[landed - 1].time);
    commits.erase(commits.begin(), commits.begin() + landed);
  }

  // A thread that passes this leaves nothing behind for the next block.
  void finish(int number) const {
    const Thread& thread = threads_[number];
    if (thread.uncommitted.exists()) {
      fault(program_, thread.uncommitted,
            text("no drain: the thread ends without having committed this {} and waited for it",
                 queue_ == Queue::Mmas ? "product" : "move"));
    }
    if (!thread.commits.empty()) {
      fault(program_, thread.commits.front(),
            "no drain: the thread ends without having waited for this group");
    }
  }

 private:
  struct Thread {
    Site uncommitted;           // the latest move that is in no group
    std::vector<Site> commits;  // oldest first
  };

  const Program& program_;
  Ordering& ordering_;
  Queue queue_;
  std::vector<Thread> threads_;
};

}  // namespace wf::sim
