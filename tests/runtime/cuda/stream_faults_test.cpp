// Whose errors a stream reports, seen through the fake driver. The tests store the records.
#include "runtime/cuda/stream_faults.h"

#include <bit>
#include <set>
#include <thread>

#include "runtime/cuda/device.h"
#include "tests/runtime/cuda/with_fake.h"

namespace wf {
namespace {

constexpr size_t kManyStreams = 3 * StreamFaults::kMaxStreams;

Stream stream(uintptr_t number) { return std::bit_cast<Stream>(0x1000 + 16 * number); }

// What a kernel that is launched on `on` would be given.
uint64_t* word_for(Stream on, Op op = Op::Take) {
  return std::bit_cast<uint64_t*>(cuda_device(0).fault_words(on).address_of(fault_word_of(op)));
}

void store_fault(uint64_t* word, int64_t index) { *word = index_fault(index, 5, 1); }

// The start of the message, or nothing.
std::string polled(Stream on) {
  const std::optional<Error> error = error_from([&] { cuda_device(0).poll(on); });
  if (!error) return "";
  EXPECT_EQ(error->code(), ErrorCode::Index);
  const std::string message = error->what();
  return message.substr(0, message.find(" is out of range"));
}

TEST(StreamFaults, AnErrorIsReportedOnceAndOnlyForItsStream) {
  with_fake([](FakeDriver&) {
    word_for(stream(2));
    store_fault(word_for(stream(1), Op::Scatter), 7);
    store_fault(word_for(stream(1), Op::Assign), 8);
    for (const Stream other : {stream(2), stream(3), Stream{}}) EXPECT_EQ(polled(other), "");
    EXPECT_NO_THROW(cuda_device(1).poll(stream(1)));
    EXPECT_EQ(polled(stream(1)), "scatter: index 7");
    EXPECT_EQ(polled(stream(1)), "");
  });
}

TEST(StreamFaults, SynchronizeAndDownloadReportAndUploadDoesNot) {
  with_fake([](FakeDriver&) {
    Device& device = cuda_device(0);
    char byte = 0;
    store_fault(word_for(stream(1)), 7);
    device.upload(&byte, &byte, 1, stream(1));
    expect_error(ErrorCode::Index, {"index 7"}, [&] { device.synchronize(stream(1)); });
    store_fault(word_for(stream(1)), 8);
    expect_error(ErrorCode::Index, {"index 8"},
                 [&] { device.download(&byte, &byte, 1, stream(1)); });
  });
}

TEST(StreamFaults, PollingNeverWaitsAndWithoutAnErrorNeverCallsTheDriver) {
  with_fake([](FakeDriver& fake) {
    uint64_t* word = word_for(stream(1));
    fake.calls.clear();
    EXPECT_EQ(polled(stream(1)) + polled(stream(2)), "");
    EXPECT_EQ(fake.calls, Calls{});
    store_fault(word, 7);
    EXPECT_EQ(polled(stream(1)), "take: index 7");
    EXPECT_EQ(take_work(fake),
              (Calls{"cuStreamIsCapturing in 100", "cuStreamGetId in 100, relaxed"}));
  });
}

TEST(StreamFaults, TheDefaultStreamIsSharedAndEachThreadHasItsOwn) {
  with_fake([](FakeDriver&) {
    const auto per_thread = std::bit_cast<Stream>(cu::kStreamPerThread);
    store_fault(word_for(nullptr), 7);
    store_fault(word_for(per_thread), 8);
    std::thread([&] {
      EXPECT_EQ(polled(std::bit_cast<Stream>(cu::kStreamLegacy)), "take: index 7");
      EXPECT_EQ(polled(per_thread), "");
      store_fault(word_for(per_thread), 9);
    }).join();
    EXPECT_EQ(polled(per_thread), "take: index 8");
  });
}

TEST(StreamFaults, AStreamInheritsNothingWithItsHandle) {
  with_fake([](FakeDriver& fake) {
    uint64_t* old_word = word_for(stream(1));
    store_fault(old_word, 7);
    ++fake.generation;
    EXPECT_EQ(polled(stream(1)), "");
    store_fault(word_for(stream(1)), 8);
    store_fault(old_word, 9);
    EXPECT_EQ(polled(stream(1)), "take: index 8");

    store_fault(word_for(stream(1)), 10);
    cuda_device(0).destroy_stream(stream(1));
    fake.capturing = stream(1);
    EXPECT_EQ(polled(stream(1)), "");
  });
}

TEST(StreamFaults, AFirstUseUnderCaptureIsLegalAndItsReplaysReportToThatStream) {
  with_fake([](FakeDriver& fake) {
    cuda_device(0);
    fake = {.capturing = stream(1)};
    uint64_t* captured = word_for(stream(1));
    EXPECT_EQ(take_work(fake),
              (Calls{"cuStreamIsCapturing in 100", "cuMemHostAlloc in 100, relaxed"}));
    fake.capturing = nullptr;
    for (int replay = 0; replay < 2; ++replay) {
      store_fault(captured, 7);
      EXPECT_EQ(polled(stream(1)), "take: index 7");
    }
  });
}

TEST(StreamFaults, ACaptureOnAReusedHandleLosesNoError) {
  with_fake([](FakeDriver& fake) {
    word_for(stream(1));
    fake = {.capturing = stream(1), .generation = 1};
    uint64_t* captured = word_for(stream(1));
    fake.capturing = nullptr;
    store_fault(captured, 7);
    EXPECT_EQ(polled(stream(1)), "take: index 7");
  });
}

TEST(StreamFaults, EndlessStreamsTakeNoMoreMemoryAndNothingThatIsNeeded) {
  with_fake([](FakeDriver& fake) {
    fake.capturing = stream(0);
    uint64_t* captured = word_for(stream(0));
    store_fault(word_for(stream(1)), 7);
    uint64_t* busy = word_for(stream(2));
    std::set<uint64_t*> others;
    for (size_t number = 3; number < kManyStreams; ++number) {
      others.insert(word_for(stream(number)));
      if (number % 100 == 0) word_for(stream(2));
    }
    EXPECT_EQ(std::ranges::count(fake.calls, "cuMemHostAlloc in 100, relaxed"), 1);
    EXPECT_EQ(others.size(), StreamFaults::kMaxStreams - 3);
    EXPECT_EQ(word_for(stream(0)), captured);
    EXPECT_EQ(polled(stream(1)), "take: index 7");
    EXPECT_EQ(word_for(stream(2)), busy);
  });
}

TEST(StreamFaults, WordsChangeHandsEmpty) {
  with_fake([](FakeDriver&) {
    for (size_t number = 0; number < StreamFaults::kMaxStreams + 2; ++number) {
      uint64_t* word = word_for(stream(number));
      ASSERT_EQ(*word, 0);
      store_fault(word, 7);
    }
  });
}

TEST(StreamFaults, AFailureToAllocateIsNotRemembered) {
  with_fake([](FakeDriver& fake) {
    fake = {.failing = "cuMemHostAlloc", .failure = cu::kOutOfMemory};
    expect_error(ErrorCode::OutOfMemory, {"cuMemHostAlloc"}, [] { word_for(nullptr); });
    EXPECT_EQ(polled(nullptr), "");
    fake = {};
    store_fault(word_for(nullptr), 7);
    EXPECT_EQ(polled(nullptr), "take: index 7");
  });
}

}  // namespace
}  // namespace wf
