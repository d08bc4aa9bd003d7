#include "worker/task/junction.h"

#include <array>
#include <deque>
#include <optional>
#include <random>
#include <string>
#include <vector>

#include "common/data/slot_map.h"
#include "tests/support/test_support.h"
#include "worker/network/frame.h"
#include "worker/network/output_channel.h"

namespace weir {
namespace {

using Kind = Element::Kind;
using ::testing::ElementsAre;

constexpr size_t kSenders = 4;
constexpr size_t kReaders = 3;
constexpr NetworkConfig kSmallNetwork{.memory_bytes = 64 * 1024,
                                      .buffer_bytes = 1024,
                                      .buffers_per_channel = 2,
                                      .floating_buffers_per_gate = 3,
                                      .max_buffers_per_channel = 3};

Type SentRow() { return Type::Row({{"sender", Type::BigInt()}, {"n", Type::BigInt()}, {"time", Type::BigInt()}}); }

// Senders, a junction and its readers. The odd senders are on another worker, so what they send passes through frames.
class Crossing {
 public:
  Crossing(BufferPool& pool, Barriers barriers, Awaited awaited = Awaited::kNothing) {
    std::vector<InputGate*> gates;
    gates.reserve(kReaders);
    for (size_t reader = 0; reader < kReaders; ++reader)
      gates.push_back(&readers.emplace_back(pool, 100, [] {}, barriers));
    InputGate& gate = junction_.emplace(pool, kSenders, gates, SentRow(), barriers, awaited).gate();
    for (size_t sender = 0; sender < kSenders; ++sender) {
      OutputChannel& output = senders.emplace_back(pool, /*remote=*/sender % 2 == 1, barriers);
      gate.AddChannel(SentRow(), [&output](uint32_t credit) { output.AddCredit(credit); });
      const auto receive = [&gate, sender](Element element, uint32_t backlog) {
        if (sender % 2 == 1) element = Must(Frame::Of({}, std::move(element), backlog).ToElement());
        return gate.Receive(sender, std::move(element), backlog);
      };
      output.Open(receive, gate.BorrowExclusive(sender));
    }
  }

  // What a reader hears next, apart from rows.
  std::vector<std::string> Hear(size_t reader) {
    std::vector<std::string> heard;
    while (const std::optional<InputGate::Arrival> arrival = Must(readers[reader].Poll())) {
      const Element& element = arrival->element;
      if (element.kind == Kind::kWatermark) heard.push_back(std::to_string(element.watermark));
      if (element.kind == Kind::kVersionEnd) heard.push_back("version " + std::to_string(element.version));
      if (element.kind == Kind::kIdle) heard.emplace_back("idle");
      if (element.kind == Kind::kEnd) heard.emplace_back("end");
    }
    return heard;
  }

  std::deque<InputGate> readers;
  std::deque<OutputChannel> senders;

 private:
  std::optional<Junction> junction_;
};

// Each sender numbers its rows for each reader, and stamps them with its watermark. A random schedule takes turns.
class Schedule {
 public:
  Schedule(BufferPool& pool, Barriers barriers, uint64_t seed) : ends_(pool, barriers), random_(seed) {}

  void Step() {
    const size_t sender = random_() % kSenders;
    const size_t reader = random_() % kReaders;
    switch (random_() % 12) {
      case 0: return SendBarrier(sender);
      case 1: return ends_.senders[sender].Hurry(checkpoint());
      case 2: return ends_.readers[reader].Hurry(checkpoint());
      case 3: return Overtake(reader);
      case 4: return ends_.senders[sender].Send({.kind = Kind::kWatermark, .watermark = ++times_[sender]});
      case 5:
      case 6:
      case 7: Receive(reader); return;
      default: return SendRows(sender);
    }
  }

  void Finish() {
    for (size_t sender = 0; sender < kSenders; ++sender) SendBarrier(sender);
    for (bool moved = true; std::exchange(moved, false);) {
      for (size_t reader = 0; reader < kReaders; ++reader) moved |= Receive(reader);
    }
    EXPECT_EQ(received_, sent_);
    for (const Millis watermark : watermarks_) EXPECT_EQ(watermark, std::ranges::min(times_));
  }

  [[nodiscard]] uint64_t checkpoint() const { return std::ranges::min(completed_) + 1; }
  [[nodiscard]] int overtakings() const { return overtakings_; }

 private:
  using Counts = std::array<int64_t, kSenders>;

  void SendRows(size_t sender) {
    if (!ends_.senders[sender].HasRoom()) return;
    // Now and then they are larger than a buffer.
    Element element = {.bytes = random_() % 8 == 0 ? 3000U : 300U};
    std::vector<std::string> rows;
    for (uint64_t runs = 1 + (random_() % 4); runs > 0; --runs) {
      const RowRun run = {.reader = static_cast<uint32_t>(random_() % kReaders),
                          .first = static_cast<uint32_t>(rows.size()),
                          .count = static_cast<uint32_t>(1 + (random_() % 3))};
      for (uint32_t row = 0; row < run.count; ++row)
        rows.push_back(fmt::format("{}, {}, {}", sender, ++sent_[run.reader][sender], times_[sender]));
      element.runs.push_back(run);
    }
    std::ranges::sort(element.runs, {}, [](const RowRun& run) { return std::pair(run.reader, run.first); });
    element.batch = BatchOf(SentRow(), rows);
    ends_.senders[sender].Send(std::move(element));
  }

  void SendBarrier(size_t sender) {
    if (std::exchange(barriers_[sender], checkpoint()) == checkpoint()) return;
    for (size_t reader = 0; reader < kReaders; ++reader) before_barrier_[reader][sender] = sent_[reader][sender];
    ends_.senders[sender].Send({.kind = Kind::kBarrier, .barrier = {checkpoint()}});
  }

  bool Receive(size_t reader) {
    const std::optional<InputGate::Arrival> arrival = Must(ends_.readers[reader].Poll());
    if (!arrival) return false;
    const Element& element = arrival->element;
    if (element.is_barrier()) Complete(reader, element.barrier, received_[reader]);
    if (element.kind == Kind::kWatermark) watermarks_[reader] = element.watermark;
    Count(reader, element.batch, received_[reader]);
    return true;
  }

  void Overtake(size_t reader) {
    const std::optional<InputGate::Overtaking> overtaking = ends_.readers[reader].Overtake();
    if (!overtaking) return;
    Counts covered = received_[reader];
    for (const InputGate::Arrival& arrival : overtaking->overtaken) Count(reader, arrival.element.batch, covered);
    Complete(reader, overtaking->barrier, covered);
    ++overtakings_;
  }

  void Count(size_t reader, const Batch& batch, Counts& counts) const {
    for (size_t row = 0; row < batch.size; ++row) {
      EXPECT_EQ(batch.column(1).at<int64_t>(row), ++counts[batch.column(0).at<int64_t>(row)]);
      EXPECT_GE(batch.column(2).at<int64_t>(row), watermarks_[reader]) << "the row has become late";
    }
  }

  void Complete(size_t reader, const Barrier& barrier, const Counts& covered) {
    EXPECT_EQ(barrier.checkpoint, ++completed_[reader]);
    EXPECT_EQ(covered, before_barrier_[reader]);
  }

  Crossing ends_;
  std::mt19937_64 random_;
  std::array<Millis, kSenders> times_{};
  std::array<uint64_t, kSenders> barriers_{};
  std::array<uint64_t, kReaders> completed_{};
  std::array<Millis, kReaders> watermarks_{};
  std::array<Counts, kReaders> sent_{};
  std::array<Counts, kReaders> before_barrier_{};
  std::array<Counts, kReaders> received_{};
  int overtakings_ = 0;
};

TEST(Junction, EachReaderGetsItsRowsInOrderAndEachCheckpointCoversThoseBeforeItsBarriers) {
  uint64_t checkpoints = 0;
  int overtakings = 0;
  for (uint64_t seed = 0; seed < 100; ++seed) {
    SCOPED_TRACE(seed);
    BufferPool pool(kSmallNetwork);
    {
      Schedule schedule(pool, seed % 2 == 0 ? Barriers::kAligned : Barriers::kOvertaking, seed);
      for (int step = 0; step < 1500; ++step) schedule.Step();
      schedule.Finish();
      checkpoints += schedule.checkpoint() - 1;
      overtakings += schedule.overtakings();
    }
    EXPECT_EQ(pool.used_bytes(), 0);
  }
  EXPECT_GT(checkpoints, 500U);
  EXPECT_GT(overtakings, 100);
}

TEST(Junction, ReadersHearOneVoiceForAllSenders) {
  BufferPool pool(kSmallNetwork);
  Crossing ends(pool, Barriers::kAligned);
  const auto all_but_first = [&](const Element& element) {
    for (size_t sender = 1; sender < kSenders; ++sender) ends.senders[sender].Send(element);
  };
  all_but_first({.kind = Kind::kWatermark, .watermark = 20});
  all_but_first({.kind = Kind::kVersionEnd, .version = 2});
  EXPECT_THAT(ends.Hear(0), ElementsAre());
  ends.senders[0].Send({.kind = Kind::kWatermark, .watermark = 10});
  ends.senders[0].Send({.kind = Kind::kVersionEnd, .version = 1});
  EXPECT_THAT(ends.Hear(0), ElementsAre("10", "version 1"));
  all_but_first({.kind = Kind::kIdle});
  ends.senders[0].Send({.kind = Kind::kIdle});
  EXPECT_THAT(ends.Hear(0), ElementsAre("20", "idle"));
  ends.senders[0].Send({.kind = Kind::kRoused});
  EXPECT_THAT(ends.Hear(0), ElementsAre("10"));
  ends.senders[0].Send({.kind = Kind::kEnd});
  all_but_first({.kind = Kind::kEnd});
  EXPECT_THAT(ends.Hear(0), ElementsAre("20", "end"));
}

TEST(Junction, AWatermarkKeepsItsPlaceAmongTheRowsUnlessThatIsLeftToChance) {
  const auto heard = [](Awaited awaited, size_t active) {
    BufferPool pool(kSmallNetwork);
    Crossing ends(pool, Barriers::kAligned, awaited);
    for (size_t sender = active; sender < kSenders; ++sender) ends.senders[sender].Send({.kind = Kind::kEnd});
    for (Millis watermark = 1; watermark <= 7; ++watermark) {
      for (size_t sender = 0; sender < active; ++sender)
        ends.senders[sender].Send({.kind = Kind::kWatermark, .watermark = watermark});
      ends.senders[watermark % active].Send({.batch = BatchOf(SentRow(), {"0, 0, 0"})});
    }
    return ends.Hear(0);
  };
  EXPECT_THAT(heard(Awaited::kFirstWord, kSenders), ElementsAre("5", "7"));
  EXPECT_THAT(heard(Awaited::kSameWatermark, kSenders), ElementsAre("1", "2", "3", "4", "5", "6", "7"));
  EXPECT_THAT(heard(Awaited::kFirstWord, 1), ::testing::IsSupersetOf({"1", "2"}));
}

TEST(Junction, RowsForAReaderThatIsNotThereFailAll) {
  BufferPool pool(kSmallNetwork);
  Crossing ends(pool, Barriers::kAligned);
  ends.senders[1].Send({.batch = BatchOf(SentRow(), {"1, 1, 1"}), .runs = {{.reader = kReaders, .count = 1}}});
  for (InputGate& reader : ends.readers) EXPECT_TRUE(absl::IsUnavailable(reader.Poll().status()));
}

TEST(SlotMap, NarrowVerticesTakeTheSlotsInTurn) {
  v1::JobGraph graph;
  const auto add = [&](uint32_t width, std::optional<v1::Edge::Partitioning> input) {
    v1::Operator& op = *graph.add_operators();
    op.set_vertex(graph.vertices_size());
    graph.add_vertices()->set_most_subtasks(width);
    if (!input) return;
    v1::Edge& edge = *op.add_inputs();
    edge.set_from(op.vertex() - 1);
    edge.set_partitioning(*input);
  };
  add(1, std::nullopt);
  add(0, v1::Edge::REBALANCE);
  add(2, v1::Edge::HASH);
  add(2, v1::Edge::FORWARD);
  add(1, v1::Edge::HASH);
  const auto slots_of = [&](uint32_t pipeline) {
    const SlotMap map(graph, pipeline, 4);
    std::vector<std::string> slots(graph.vertices_size());
    for (uint32_t vertex = 0; vertex < slots.size(); ++vertex) {
      for (uint32_t subtask = 0; subtask < map.subtasks(vertex); ++subtask)
        slots[vertex] += std::to_string(map.SlotOf(vertex, subtask));
    }
    return slots;
  };
  EXPECT_THAT(slots_of(0), ElementsAre("0", "0123", "12", "12", "3"));
  EXPECT_THAT(slots_of(2), ElementsAre("2", "0123", "30", "30", "1"));
}

}  // namespace
}  // namespace weir
