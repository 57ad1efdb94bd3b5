// Breaks the protocols of the tensor cores, of multicast and of the engine's stores.
#include "tests/runtime/mutated_kernel.h"

namespace wf {
namespace {

constexpr int64_t kRows = 128;
constexpr int64_t kColumns = 128;
constexpr int64_t kDepth = 256;

const std::string kRace = "race in shared memory";
const std::string kCluster = "cluster=2 blocks=2";
const std::string kByWarps = "load=cp_async";

Words packed(const std::vector<int>& values) {
  Words words(values.size() / 2);
  for (size_t i = 0; i < values.size(); ++i) {
    words[i / 2] |= Scalar::from_int(DType::F16, values[i]).bits << i % 2 * 16;
  }
  return words;
}

std::vector<int> small_numbers(int64_t count, uint32_t salt) {
  std::vector<int> values;
  for (const uint32_t word : scrambled(count, salt)) values.push_back(static_cast<int>(word % 3));
  return values;
}

// Each block takes several tiles, and goes round its ring in each.
class Product : public MutatedKernel {
 public:
  explicit Product(const std::string& pins = "") : MutatedKernel(pins) {
    Planned g;
    pin(g, "family=matmul tile=64,64,64 stages=3 blocks=1 split=1");
    const ValueId x = g.tensor({kRows, kDepth}, DType::F16);
    const ValueId w = g.tensor({kColumns, kDepth}, DType::F16);
    const std::vector<int> a = small_numbers(kRows * kDepth, 1);
    const std::vector<int> b = small_numbers(kColumns * kDepth, 2);
    std::vector<int> sums(kRows * kColumns);
    for (int64_t i = 0; i < kRows * kColumns; ++i) {
      for (int64_t k = 0; k < kDepth; ++k) {
        sums[i] += a[i / kColumns * kDepth + k] * b[i % kColumns * kDepth + k];
      }
    }
    adopt(g, g.linear(x, w, std::nullopt), {packed(a), packed(b), Words(sums.size() / 2)},
          packed(sums));
  }

  // A fresh copy of the kernel with each statement of that kind changed, for which it must fault.
  template <typename Kind, typename Change>
  void expect_fault_if(const Change& edit, const std::vector<std::string>& any_of) const {
    Product mutant = *this;
    mutant.change<Kind>(mutant.kernel.body, edit);
    mutant.expect_fault(any_of);
  }

  template <typename Kind>
  void expect_fault_without(const std::vector<std::string>& any_of) const {
    expect_fault_if<Kind>([](const Kind&) { return Block{}; }, any_of);
  }
};

TEST(ProductMutation, TheTensorCoresKeepTheirTotalsAndSlotsUntilTheWait) {
  const Product p;
  p.expect_fault_without<FenceMmas>({"with no fence since the thread's own access"});
  p.expect_fault_if<AwaitMmas>([](const AwaitMmas& wait) { return if_so(wait.pending == 0, {}); },
                               {"busy total"});
  p.expect_fault_if<AwaitMmas>(
      [](const AwaitMmas& wait) { return if_so(wait.pending == 1, {AwaitMmas{2}}); },
      {"no wait for that read", "lapped waiter"});
  p.expect_fault_if<AwaitPhase>(
      [&](const AwaitPhase& wait) { return if_so(p.is(wait.mbarrier, "full"), {}); },
      {kRace, "lapped waiter", "too many arrivals"});
  p.expect_fault_if<GroupMma>(
      [](GroupMma mma) {
        mma.b.index = mma.b.index + kLineElements;
        return Block{mma};
      },
      {"bad descriptor"});
}

TEST(ProductMutation, AStagedPanelIsFencedAndWaitedFor) {
  const Product p;
  p.expect_fault_if<AwaitStores>([](const AwaitStores&) { return Block{AwaitStores{1}}; },
                                 {"no wait for that read"});
  p.expect_fault_without<WarpBarrier>({kRace});
  Product unfenced = p;
  unfenced.drop<ProxyFence>(unfenced.roles().compute);
  unfenced.expect_fault({"no proxy fence"});
  Product undrained = p;
  undrained.roles().compute.pop_back();
  undrained.expect_fault({"no drain"});
}

TEST(ProductMutation, ABlockFillsItsPeersSlotsOnlyWhileTheyLiveAndAreFree) {
  const Product p(kCluster);
  p.expect_fault_without<Rendezvous>({"absent peer", "uninitialised mbarrier"});
  p.expect_fault_if<For>([](const For& loop) { return if_so(loop.variable.name() == "past", {}); },
                         {"no drain: the block ends"});
  // Each block waits for its own readers alone.
  p.expect_fault_if<Arrive>(
      [](Arrive arrive) {
        const bool is_remote = std::exchange(arrive.peer, std::nullopt).has_value();
        return if_so(is_remote, {arrive});
      },
      {kRace, "unexpected bytes"});
}

TEST(ProductMutation, GroupsThatTakeTurnsMustNotLapEachOther) {
  Product p("ping_pong=true");
  const auto drop_if_baton = [&](const auto& use) {
    return if_so(p.is(use.mbarrier, "baton"), {});
  };
  p.change<AwaitPhase>(p.kernel.body, drop_if_baton);
  p.change<Arrive>(p.kernel.body, drop_if_baton);
  p.expect_fault({"lapped waiter", kRace});
}

TEST(ProductMutation, WarpsThatLoadForEachOtherMeetInEachStep) {
  for (const char* prefetch : {" prefetch=1", " prefetch=2"}) {
    const Product p(kByWarps + prefetch);
    p.expect_fault_without<Barrier>({kRace});
    p.expect_fault_without<AwaitMoves>({"no wait for that load"});
  }
}

}  // namespace
}  // namespace wf
