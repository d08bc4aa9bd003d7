#include <array>
#include <deque>
#include <optional>
#include <random>
#include <string>
#include <utility>
#include <vector>

#include "tests/support/test_support.h"
#include "worker/network/debloater.h"
#include "worker/network/input_gate.h"
#include "worker/network/output_channel.h"

namespace weir {
namespace {

constexpr NetworkConfig kFewBuffers{.memory_bytes = 64 * 1024,
                                    .buffer_bytes = 1024,
                                    .buffers_per_channel = 2,
                                    .floating_buffers_per_gate = 3,
                                    .max_buffers_per_channel = 3};

// Senders that count, and their receiver, which a random schedule takes in turns.
class Overtakers {
 public:
  static constexpr size_t kSenders = 3;

  explicit Overtakers(BufferPool& pool) : gate_(pool, 100, [] {}, Barriers::kOvertaking) {
    for (size_t sender = 0; sender < kSenders; ++sender) {
      OutputChannel& output = outputs_.emplace_back(pool, /*remote=*/false, Barriers::kOvertaking);
      gate_.AddChannel(row_type_, [&output](uint32_t credit) { output.AddCredit(credit); });
      output.Open([this, sender](Element element,
                                 uint32_t backlog) { return gate_.Receive(sender, std::move(element), backlog); },
                  gate_.BorrowExclusive(sender));
    }
  }

  void SendRow(size_t sender) {
    if (!outputs_[sender].HasRoom()) return;
    outputs_[sender].Send({.batch = BatchOf(row_type_, {std::to_string(++sent_[sender])}), .bytes = 300});
  }

  void SendBarrier(size_t sender) {
    if (std::exchange(barriers_[sender], checkpoint_) == checkpoint_) return;
    before_barrier_[sender] = sent_[sender];
    outputs_[sender].Send({.kind = Element::Kind::kBarrier, .barrier = {checkpoint_}});
  }

  void HurrySender(size_t sender) { outputs_[sender].Hurry(checkpoint_); }
  void HurryReceiver() { gate_.Hurry(checkpoint_); }

  // Gives false if there was nothing.
  bool Receive() {
    const std::optional<InputGate::Arrival> arrival = Must(gate_.Poll());
    if (arrival && arrival->element.is_barrier()) Complete(arrival->element.barrier, received_);
    if (arrival && arrival->element.is_rows()) Count(*arrival, received_);
    return arrival.has_value();
  }

  bool Overtake() {
    const std::optional<InputGate::Overtaking> overtaking = gate_.Overtake();
    if (!overtaking) return false;
    Counts covered = received_;
    for (const InputGate::Arrival& arrival : overtaking->overtaken) Count(arrival, covered);
    Complete(overtaking->barrier, covered);
    return true;
  }

  void ExpectAllReceived() const { EXPECT_EQ(received_, sent_); }

  int64_t waiting(size_t sender) const { return sent_[sender] - received_[sender]; }

 private:
  using Counts = std::array<int64_t, kSenders>;

  static void Count(const InputGate::Arrival& arrival, Counts& counts) {
    const Batch& batch = arrival.element.batch;
    for (size_t row = 0; row < batch.size; ++row)
      EXPECT_EQ(batch.column(0).at<int64_t>(row), ++counts[arrival.channel]);
  }

  void Complete(const Barrier& barrier, const Counts& covered) {
    EXPECT_EQ(barrier.checkpoint, checkpoint_++);
    EXPECT_EQ(covered, before_barrier_);
  }

  const Type row_type_ = Type::Row({{"n", Type::BigInt()}});
  InputGate gate_;
  std::deque<OutputChannel> outputs_;
  uint64_t checkpoint_ = 1;
  std::array<uint64_t, kSenders> barriers_{};
  Counts sent_{};
  Counts before_barrier_{};
  Counts received_{};
};

TEST(Overtaking, ACheckpointCoversExactlyTheRowsBeforeItsBarriersAndBuffersStayBounded) {
  int overtakings = 0;
  for (uint64_t seed = 0; seed < 200; ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937_64 random(seed);
    BufferPool pool(kFewBuffers);
    {
      Overtakers ends(pool);
      for (int step = 0; step < 1000; ++step) {
        const size_t sender = random() % Overtakers::kSenders;
        switch (random() % 10) {
          case 0: ends.SendBarrier(sender); break;
          case 1: ends.HurrySender(sender); break;
          case 2: ends.HurryReceiver(); break;
          case 3: overtakings += ends.Overtake() ? 1 : 0; break;
          case 4: ends.Receive(); break;
          default: ends.SendRow(sender);
        }
        ASSERT_LE(ends.waiting(sender), kFewBuffers.buffers_per_channel + kFewBuffers.floating_buffers_per_gate +
                                            kFewBuffers.max_buffers_per_channel);
      }
      for (size_t sender = 0; sender < Overtakers::kSenders; ++sender) ends.SendBarrier(sender);
      while (ends.Receive()) {
      }
      ends.ExpectAllReceived();
    }
    EXPECT_EQ(pool.used_bytes(), 0);
  }
  EXPECT_GT(overtakings, 1000);
}

TEST(Overtaking, NeedsNothingOfTheReceiverButToTakeTheBarrier) {
  BufferPool pool(kFewBuffers);
  Overtakers ends(pool);
  for (int checkpoint = 0; checkpoint < 3; ++checkpoint) {
    for (size_t sender = 0; sender < Overtakers::kSenders; ++sender) {
      for (int row = 0; row < 20; ++row) ends.SendRow(sender);
      ends.SendBarrier(sender);
      ends.HurrySender(sender);
    }
    EXPECT_FALSE(ends.Overtake());
    ends.HurryReceiver();
    EXPECT_TRUE(ends.Overtake());
  }
}

TEST(Debloater, WhatWaitsFollowsTheSpeedOfTheTaskBothWays) {
  constexpr size_t kChannels = 2;
  NetworkConfig config = kFewBuffers;
  config.buffer_bytes = 256 * 1024;
  config.debloat_target_us = 1'000'000;
  config.debloat_period_us = 200'000;
  config.debloat_samples = 20;
  constexpr double kBuffers = (kChannels * (2 + 3)) + 3;
  Debloater debloater(config);
  const auto settle_at = [&](int64_t bytes_per_second) {
    for (int64_t busy_us = 0; busy_us < 10'000'000;) {
      const size_t bytes = debloater.buffer_bytes();
      const int64_t step_us = static_cast<int64_t>(bytes) * 1'000'000 / bytes_per_second;
      debloater.Count(bytes, step_us, kChannels);
      busy_us += step_us;
    }
    return debloater.buffer_bytes();
  };
  EXPECT_EQ(settle_at(100'000'000), config.buffer_bytes);
  EXPECT_NEAR(settle_at(50'000) * kBuffers, 50'000, 500);
  EXPECT_NEAR(settle_at(500'000) * kBuffers, 500'000, 5000);
  EXPECT_EQ(settle_at(10), 256U);
}

}  // namespace
}  // namespace weir
