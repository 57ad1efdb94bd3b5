// The launches that the files of format 1 must always give. A GPU has run these very ones.
#include <gtest/gtest.h>

#include <bit>
#include <filesystem>

#include "core/error.h"
#include "runtime/program.h"
#include "runtime/saved_file.h"
#include "runtime/system/files.h"
#include "tests/runtime/fake_device.h"

namespace wf {
namespace {

constexpr int32_t kRelease = 1000;

// Beside the working folder in a bundle.
std::string sample(std::string_view name) {
  const std::string path = text("tests/python/ahead/format1/{}.wfp", name);
  return read_file(std::filesystem::exists(path) ? path : text("{}/{}", WF_SOURCE_DIR, path));
}

struct Argument {
  DType dtype;
  Shape shape;
  Shape strides;
  double* on_host = nullptr;
};

// Each launch as its blocks and arguments, with "t2" for the call's tensor 2 and "s+0" for scratch.
std::vector<std::string> launches_of(std::string_view name,
                                     const std::vector<Argument>& arguments) {
  constexpr uint64_t kSpacing = uint64_t{1} << 40;
  constexpr uint64_t kScratch = 15 * kSpacing;
  FakeDevice device;
  std::vector<std::string> launches;
  device.on_launch = [&](const Launch& launch) {
    std::string line = text("{} blocks:", launch.blocks);
    for (size_t i = 0; i < launch.arguments.size(); ++i) {
      const uint64_t word = launch.arguments[i];
      if (i >= launch.tensors.size()) {
        line += text(" {}", word);
      } else if (launch.tensors[i].kind == Memory::Kind::Fault) {
        line += text(" fault{}", launch.tensors[i].position);
      } else {
        line +=
            word >= kScratch ? text(" s+{}", word - kScratch) : text(" t{}", word / kSpacing - 1);
      }
    }
    launches.push_back(line);
  };

  std::vector<TensorView> views(arguments.size());
  std::vector<const TensorView*> tensors;
  for (size_t i = 0; i < views.size(); ++i) {
    const auto& [dtype, shape, strides, on_host] = arguments[i];
    views[i] = {on_host ? on_host : std::bit_cast<void*>((i + 1) * kSpacing),
                on_host ? Place{} : device.place(),
                static_cast<int32_t>(shape.size()),
                to_dlpack(dtype),
                shape.data(),
                strides.empty() ? nullptr : strides.data()};
    tensors.push_back(&views[i]);
  }
  const Program program = Program::load(sample(name), &device, kRelease);
  const size_t inputs = program.signature().inputs.size();
  program.run(device, {std::span(tensors).first(inputs), std::span(tensors).subspan(inputs)},
              {.scratch = std::bit_cast<void*>(kScratch), .scratch_bytes = 1 << 20});
  return launches;
}

std::vector<std::string> scaled_rows(const Shape& strides) {
  double scale = 1.5;
  return launches_of("scaled_rows", {{DType::F32, {8, 256}, strides},
                                     {DType::I64, {5}},
                                     {DType::F64, {}, {}, &scale},
                                     {DType::I16, {5}},
                                     {DType::F32, {5, 256}},
                                     {DType::F32, {256}}});
}

using Lines = std::vector<std::string>;

// The scalar has the bits of 1.5 * 2 + 1 as a float32.
TEST(Format1, APlanGivesItsLaunches) {
  EXPECT_EQ(scaled_rows({}),
            (Lines{"1 blocks: t1 t0 fault0 t4 t5 1082130432 64 5 7", "1 blocks: t3 5"}));
}

TEST(Format1, ATransposedInputIsCopiedFirst) {
  EXPECT_EQ(scaled_rows({1, 8}),
            (Lines{"8 blocks: t0 s+0 8 1 256 256 8 1",
                   "1 blocks: t1 s+0 fault0 t4 t5 1082130432 64 5 7", "1 blocks: t3 5"}));
}

TEST(Format1, APersistentKernelGetsItsGridAndItsMap) {
  EXPECT_EQ(launches_of("specialized", {{DType::F32, {300, 256}}, {DType::F32, {300}}}),
            (Lines{"2 blocks: t0 t1 300 2 0 256 1 300 256"}));
}

TEST(Format1, AKernelStaysDependent) {
  for (const LaunchKind kind : {LaunchKind::Ordinary, LaunchKind::Dependent}) {
    PreparedKernel prepared;
    prepared.kernel.launch = kind;
    prepared.kernel.most_blocks = 7;
    ByteWriter writer;
    write_kernel(writer, prepared);
    const std::string bytes = writer.take();
    ByteReader reader(bytes);
    const Kernel kernel = read_kernel(reader).kernel;
    EXPECT_EQ(kernel.launch, kind);
    EXPECT_EQ(kernel.most_blocks, Index(7));
  }
}

TEST(Format1, AMapStaysSwizzled) {
  PreparedKernel prepared;
  prepared.kernel.add_buffer({"in", DType::BF16, Space::Global, 0, kBulkAlignment});
  for (const bool is_swizzled : {false, true, false}) {
    prepared.kernel.tensor_maps.push_back({0, 0, {{128, 1, kLineElements}}, is_swizzled});
  }
  ByteWriter writer;
  write_kernel(writer, prepared);
  const std::string bytes = writer.take();
  ByteReader reader(bytes);
  EXPECT_EQ(read_kernel(reader).kernel.tensor_maps, prepared.kernel.tensor_maps);
}

TEST(Format1, WhatALaterReleaseAddedIsCalledNewer) {
  std::string contents(unseal(sample("specialized")));
  contents.replace(contents.find("math=fast"), 4, "myth");
  try {
    Program::load(seal(contents), nullptr, kRelease - 1);
    FAIL();
  } catch (const Error& error) {
    EXPECT_EQ(error.code(), ErrorCode::File);
    EXPECT_TRUE(std::string(error.what())
                    .starts_with("it was saved by warpfuse 0.1.0, and this is 0.0.999"))
        << error.what();
  }
}

}  // namespace
}  // namespace wf
