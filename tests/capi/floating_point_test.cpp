// A host may have changed its thread's floating-point modes, as PyTorch does to flush subnormals.
#include <cfenv>
#include <thread>

#include "harness.h"

#ifdef __x86_64__
#include <xmmintrin.h>
#endif

namespace {

class FloatingPoint : public OnEachDevice {};

INSTANTIATE_TEST_SUITE_P(On, FloatingPoint, testing::Values("sim", "cpu", "cuda"),
                         [](const auto& test) { return test.param; });

// On a thread that rounds up, traps, and flushes subnormals, and must still do so afterwards.
void under_other_modes(const std::function<void()>& calls) {
  std::thread([&] {
    std::fesetround(FE_UPWARD);
    std::feclearexcept(FE_ALL_EXCEPT);
    feenableexcept(FE_DIVBYZERO | FE_UNDERFLOW);
#ifdef __x86_64__
    constexpr unsigned kFlushToZero = 0x8040;
    _mm_setcsr(_mm_getcsr() | kFlushToZero);
#endif
    calls();
    EXPECT_EQ(std::fegetround(), FE_UPWARD);
    EXPECT_EQ(fegetexcept(), FE_DIVBYZERO | FE_UNDERFLOW);
    EXPECT_EQ(std::fetestexcept(FE_ALL_EXCEPT), 0);
#ifdef __x86_64__
    EXPECT_EQ(_mm_getcsr() & kFlushToZero, kFlushToZero);
#endif
  }).join();
}

TEST_P(FloatingPoint, TheCallersModesReachNoConstantScalarOrKernel) {
  // Enough for the CPU to share among its threads.
  const Shape shape = {std::string(GetParam()) == "cpu" ? 1 << 20 : 64};
  Array x(device, shape), by_constant(device, shape), by_scalar(device, shape), over(device, shape);
  x.write(Floats(count_of(shape), 3));
  for (double number : {0.7, 1e-40}) {
    under_other_modes([&] {
      Graph graph;
      const wf_value* input = graph.input("x", {WF_SYMBOLIC});
      const wf_value* scalar = graph.add(wf_scalar_input, "scale", WF_FLOAT64);
      const auto program =
          graph.program({graph.add(wf_binary, "multiply", input, graph.number(number)),
                         graph.add(wf_binary, "multiply", input, scalar),
                         graph.add(wf_binary, "divide", input, graph.number(0))});
      const wf_tensor scale = host_scalar(&number, WF_FLOAT64);
      ok(run(program, device, {&x, &scale}, {&by_constant, &by_scalar, &over}));
    });
    const Floats product(count_of(shape), 3 * static_cast<float>(number));
    EXPECT_TRUE(by_constant.read() == product) << number;
    EXPECT_TRUE(by_scalar.read() == product) << number;
    EXPECT_TRUE(over.read() == Floats(count_of(shape), INFINITY));
  }
}

}  // namespace
