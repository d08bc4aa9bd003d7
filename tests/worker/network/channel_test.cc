#include <gtest/gtest.h>

#include <array>
#include <deque>
#include <memory>
#include <optional>
#include <semaphore>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "tests/support/test_support.h"
#include "worker/network/transport.h"
#include "worker/task/watermark_valve.h"

namespace weir {
namespace {

constexpr NetworkConfig kTightNetwork{.memory_bytes = 32 * 1024,
                                      .buffer_bytes = 1024,
                                      .buffers_per_channel = 2,
                                      .floating_buffers_per_gate = 4,
                                      .max_buffers_per_channel = 4};

Type NumberRow() { return Type::Row({{"n", Type::BigInt()}}); }
Element RowElement(int64_t value) { return {.batch = BatchOf(NumberRow(), {std::to_string(value)}), .bytes = 300}; }
Element BarrierElement(uint64_t id) { return {.kind = Element::Kind::kBarrier, .barrier = {id}}; }

// A gate whose Next waits.
class WaitingGate {
 public:
  explicit WaitingGate(BufferPool& pool) : gate(pool, 100, [this] { woken_.release(); }) {}

  StatusOr<InputGate::Arrival> Next() {
    while (true) {
      WEIR_ASSIGN_OR_RETURN(std::optional<InputGate::Arrival> arrival, gate.Poll());
      if (arrival) return *std::move(arrival);
      woken_.acquire();
    }
  }

  InputGate gate;

 private:
  std::counting_semaphore<> woken_{0};
};

// Three senders on worker "a", and their receiver on worker "b".
class Channels : public testing::Test {
 protected:
  static constexpr uint16_t kSenders = 3;

  void SetUp() override {
    sending->Become("a");
    receiving->Become("b");
    for (uint16_t from = 0; from < kSenders; ++from) {
      const ChannelId id{.attempt = 1, .from = from};
      receiver.gate.BorrowExclusive(
          receiver.gate.AddChannel(NumberRow(), [this, id](uint32_t credit) { receiving->Grant(id, credit); }));
      sending->AddOutput({"b", receiving->address()}, id, outputs.emplace_back(pool, /*remote=*/true));
    }
    for (uint16_t from = 0; from < kSenders; ++from)
      receiving->AddInput({"a", sending->address()}, {.attempt = 1, .from = from}, receiver.gate, from);
  }

  Status Send(size_t sender, Element element) {
    outputs[sender].Send(std::move(element));
    return outputs[sender].HasRoom() ? OkStatus() : outputs[sender].AwaitRoom();
  }

  BufferPool pool{kTightNetwork};
  WaitingGate receiver{pool};
  std::deque<OutputChannel> outputs;
  std::unique_ptr<Transport> sending = Must(Transport::Listen("127.0.0.1", 0, /*threads=*/3));
  std::unique_ptr<Transport> receiving = Must(Transport::Listen("127.0.0.1", 0, /*threads=*/3));
};

TEST_F(Channels, KeepOrderAndAlignBarriersWithinTheirBuffers) {
  constexpr int64_t kRows = 2000;
  constexpr int64_t kRowsPerBarrier = 100;
  std::vector<std::jthread> senders;
  senders.reserve(kSenders);
  for (size_t sender = 0; sender < kSenders; ++sender) {
    senders.emplace_back([this, sender] {
      for (int64_t row = 1; row <= kRows; ++row) {
        ASSERT_OK(Send(sender, RowElement(row)));
        if (row % kRowsPerBarrier == 0) outputs[sender].Send(BarrierElement(row / kRowsPerBarrier));
      }
    });
  }
  std::array<int64_t, kSenders> seen{};
  for (uint64_t barrier = 0; barrier < kRows / kRowsPerBarrier;) {
    const auto [channel, element] = Must(receiver.Next());
    for (size_t row = 0; row < element.batch.size; ++row)
      EXPECT_EQ(element.batch.column(0).at<int64_t>(row), ++seen[channel]);
    if (element.is_rows()) continue;
    EXPECT_EQ(element.barrier.checkpoint, ++barrier);
    for (const int64_t rows : seen) EXPECT_EQ(rows, static_cast<int64_t>(barrier) * kRowsPerBarrier);
  }
  EXPECT_LE(pool.peak_bytes(), kTightNetwork.memory_bytes / 2);
  EXPECT_EQ(sending->connection_count(), 1U);
}

TEST_F(Channels, ALaterBarrierAbandonsAnEarlierOne) {
  outputs[0].Send(BarrierElement(1));
  for (OutputChannel& output : outputs) output.Send(BarrierElement(2));
  EXPECT_EQ(Must(receiver.Next()).element.barrier.checkpoint, 2U);
}

TEST_F(Channels, ABrokenConnectionEndsEveryWait) {
  ASSERT_OK(Send(0, RowElement(1)));
  ASSERT_OK(receiver.Next().status());
  std::jthread sender([&] {
    Status status;
    while (status.ok()) status = Send(0, RowElement(2));
    EXPECT_TRUE(absl::IsUnavailable(status));
  });
  receiving->Become("c");
  EXPECT_TRUE(absl::IsUnavailable(receiver.Next().status()));
}

TEST_F(Channels, ALargeRowTakesTheRoomOfItsSize) {
  Element large = RowElement(1);
  large.bytes = 20 * kTightNetwork.buffer_bytes;
  outputs[0].Send(large);
  EXPECT_FALSE(outputs[0].HasRoom());
  ASSERT_OK(receiver.Next().status());
  EXPECT_OK(outputs[0].AwaitRoom());
}

TEST(BufferPool, AJobWithManyChannelsGetsSmallerBuffers) {
  NetworkConfig config = kTightNetwork;
  config.least_buffer_bytes = 64;
  BufferPool memory(config);
  EXPECT_EQ(Must(memory.Reserve(4))->config().buffer_bytes, 128);
  const std::unique_ptr<BufferPool> wide = Must(memory.Reserve(128));
  EXPECT_EQ(wide->config().buffer_bytes, 64);
  EXPECT_EQ(memory.used_bytes(), 128 * 64);
  EXPECT_EQ(Must(memory.Reserve(4))->config().buffer_bytes, 96);
  EXPECT_THAT(Message(memory.Reserve(385).status()), testing::HasSubstr("384 of 512 are free; raise network.memory"));
}

TEST(Frame, RunsMustLieWithinTheRowsAndBeInOrder) {
  const auto passes = [](std::vector<RowRun> runs) {
    return Frame::Of({}, {.batch = {.size = 4}, .encoded = "rows", .runs = std::move(runs)}, 0).ToElement().ok();
  };
  EXPECT_TRUE(passes({{.reader = 0, .first = 2, .count = 2}, {.reader = 1, .first = 0, .count = 2}}));
  EXPECT_FALSE(passes({{.reader = 1, .first = 2, .count = 2}, {.reader = 0, .first = 0, .count = 2}}));
  EXPECT_FALSE(passes({{.first = UINT32_MAX, .count = 2}}));
}

TEST(Frame, ABarrierNeedsAllItsFields) {
  Element savepoint = BarrierElement(3);
  savepoint.barrier.savepoint = true;
  Frame frame = Frame::Of({}, savepoint, 0);
  EXPECT_TRUE(Must(Frame(frame).ToElement()).barrier.savepoint);
  frame.payload.pop_back();
  EXPECT_FALSE(std::move(frame).ToElement().ok());
}

TEST(Frame, AnyFlippedBitFailsItsChecksum) {
  const Frame frame = Frame::Of({.attempt = 7}, BarrierElement(3), 0);
  ASSERT_TRUE(frame.IsIntact());
  for (size_t bit = 0; bit < 8 * (sizeof(FrameHeader) + frame.payload.size()); ++bit) {
    Frame damaged = frame;
    const size_t byte = bit / 8;
    (byte < sizeof(FrameHeader) ? reinterpret_cast<char*>(&damaged.header)[byte]
                                : damaged.payload[byte - sizeof(FrameHeader)]) ^= 1 << (bit % 8);
    EXPECT_FALSE(damaged.IsIntact()) << bit;
  }
}

TEST(WatermarkValve, TimeEndsOnlyWhenEveryInputHas) {
  WatermarkValve valve;
  for (int i = 0; i < 3; ++i) valve.AddChannel(/*input=*/0);
  valve.Note(0, {.kind = Element::Kind::kWatermark, .watermark = 10});
  valve.Note(1, {.kind = Element::Kind::kWatermark, .watermark = 20});
  EXPECT_EQ(valve.watermark(), kMinTime);
  valve.Note(2, {.kind = Element::Kind::kEnd});
  EXPECT_EQ(valve.watermark(), 10);
  valve.Note(0, {.kind = Element::Kind::kIdle});
  EXPECT_EQ(valve.watermark(), 20);
  valve.Note(1, {.kind = Element::Kind::kEnd});
  EXPECT_TRUE(valve.idle());
  EXPECT_EQ(valve.watermark(), 10);
  valve.Note(0, {.kind = Element::Kind::kEnd});
  EXPECT_TRUE(valve.ended());
}

}  // namespace

}  // namespace weir
