#include <algorithm>
#include <array>
#include <map>

#include "runtime/cpu/thread_count.h"
#include "runtime/cpu/thread_pool.h"
#include "tests/runtime/cpu/fixture.h"

namespace wf::cpu {
namespace {

class Executables : public WithCompiler {
 protected:
  void TearDown() override { set_thread_count(0); }
};

std::string c_type_of(DType dtype) {
  const std::map<int, std::string> integers = {{1, "char"}, {2, "short"}, {4, "int"}, {8, "long"}};
  const std::map<int, std::string> floats = {{1, "B8"}, {2, "B16"}, {4, "float"}, {8, "double"}};
  if (is_float(dtype)) return floats.at(size_of(dtype));
  return (kind_of(dtype) == DTypeKind::Signed ? "signed " : "unsigned ") +
         integers.at(size_of(dtype));
}

// Each comes several times, so that some are passed in registers and the rest on the stack.
TEST_F(Executables, EveryTypeOfParameterArrives) {
  for (const DType index : {DType::I32, DType::I64}) {
    Kernel kernel = kernel_with(1);
    kernel.index_dtype = index;
    kernel.sizes = {Index::counter("n", 9)};
    kernel.divisors = kernel.sizes;
    kernel.scalars.assign(all_dtypes().begin(), all_dtypes().end());
    if (index == DType::I64) std::ranges::reverse(kernel.scalars);
    for (int round = 0; round < 4; ++round) {
      for (const DType dtype : all_dtypes()) kernel.scalars.push_back(dtype);
    }
    std::vector<DType> dtypes = kernel.scalars;
    dtypes.insert(dtypes.end(), {index, DType::U64, index, index});

    std::string parameters;
    std::string body;
    std::vector<uint64_t> seen(dtypes.size());
    std::vector<uint64_t> expected;
    std::vector<uint64_t> arguments = {word_for(seen.data())};
    for (size_t i = 0; i < dtypes.size(); ++i) {
      parameters += text(", {} p{}", c_type_of(dtypes[i]), i);
      body += text("__builtin_memcpy(seen + {0}, &p{0}, sizeof(p{0}));\n", i);
      arguments.push_back(0x8182838485868788 + i * 0x0101010101010101);
      expected.push_back(arguments.back() & ~uint64_t{0} >> (64 - 8 * size_of(dtypes[i])));
    }
    arguments.resize(arguments.size() - 2);
    expected.end()[-2] = 0;
    expected.back() = Kernel::kMaxBlocks;

    const std::string source = text(
        "struct B8 {{ unsigned char bits; }}; struct B16 {{ unsigned short bits; }};\n"
        "extern \"C\" void wf_test(unsigned long* seen{}) {{ {} }}",
        parameters, body);
    load_executable(kernel, compile_shared_object(source))->launch({Kernel::kMaxBlocks, arguments});
    EXPECT_EQ(seen, expected);
  }
}

// How many calls a launch of 1,000 blocks becomes.
int calls_for(const Kernel& kernel, int64_t points) {
  static const std::string object = compile_shared_object(
      "extern \"C\" void wf_test(int* calls, int, int) { __atomic_fetch_add(calls, 1, 0); }");
  int calls = 0;
  const std::array arguments = {word_for(&calls)};
  load_executable(kernel, object)
      ->launch({.blocks = 1000, .arguments = arguments, .points = points});
  return calls;
}

TEST_F(Executables, OnlyMuchWorkIsSharedAndOnlyWithThreadsToShareIt) {
  set_thread_count(4);
  EXPECT_EQ(calls_for(kernel_with(1), 10'000), 1);
  EXPECT_GT(calls_for(kernel_with(1), 100'000'000), 4);
  set_thread_count(1);
  EXPECT_EQ(calls_for(kernel_with(1), 100'000'000), 1);
}

TEST_F(Executables, StoresThatAddOrTakeTheGreatestRunOnOneThread) {
  set_thread_count(4);
  for (const Combine combine : {Combine::Replace, Combine::Mark, Combine::Add, Combine::Max}) {
    Kernel kernel = kernel_with(1);
    const BufferId value = kernel.add_buffer({.name = "value", .size = 1});
    kernel.body = {If{.then = {Move{0, 0, value, 0, 1, combine}}}};
    EXPECT_EQ(calls_for(kernel, 100'000'000) == 1,
              combine == Combine::Add || combine == Combine::Max);
  }
}

TEST_F(Executables, AKernelLargerThanItsCallersStackRuns) {
  Kernel kernel = kernel_with(1);
  kernel.add_buffer({.name = "tile", .dtype = DType::I32, .size = 1 << 19});
  const auto executable = load_executable(kernel, compile_shared_object(R"(
    extern "C" void wf_test(int* sum, int, int) {
      volatile int tile[1 << 19];
      for (volatile int& element : tile) element = 1;
      for (volatile int& element : tile) *sum += element;
    })"));

  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, 256 << 10);
  const auto launch = [](void* given) -> void* {
    int sum = 0;
    const std::array arguments = {word_for(&sum)};
    static_cast<const Executable*>(given)->launch({1, arguments});
    EXPECT_EQ(sum, 1 << 19);
    return nullptr;
  };
  pthread_t thread = {};
  ASSERT_EQ(pthread_create(&thread, &attributes, launch, const_cast<Executable*>(executable.get())),
            0);
  pthread_join(thread, nullptr);
  pthread_attr_destroy(&attributes);
}

TEST_F(Executables, AKernelLargerThanAnyStackIsRefused) {
  Kernel kernel = kernel_with(1);
  kernel.add_buffer({.name = "tile", .dtype = DType::U8, .size = kMostStackBytes + 1});
  expect_error(ErrorCode::Limit, {"4194305 bytes", "stack"}, [&] { calls_for(kernel, 1); });
}

}  // namespace
}  // namespace wf::cpu
