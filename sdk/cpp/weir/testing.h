// For users' own tests, with any test framework.
#pragma once

#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "weir/job.h"

// weir_add_test sets it to the program that was installed with the SDK.
#ifndef WEIR_PROGRAM
#define WEIR_PROGRAM "weir"
#endif

namespace weir::inline sdk {

// Runs C++ operators on the calling thread, a row at a time, with state in memory and clocks that the test moves.
// Build the streams first; what functions throw reaches the caller. It runs no SQL and no connector, and rows do not
// wait for a broadcast state's first load.
//
//   weir::Harness harness;
//   auto input = harness.Input<Payment>();
//   auto& alerts = harness.Collect(input.KeyBy(&Payment::account).Process<Alert>(Detector()));
//   harness.Push(input, {.account = 1, .amount = 0.5}, time);
class Harness : Job {
 public:
  // The state of all operators. Another harness can restore it, also one with changed structs.
  struct Checkpoint;

  Harness();
  Harness(const Harness&) = delete;
  Harness& operator=(const Harness&) = delete;
  ~Harness() override;

  // It has event time.
  template <typename T>
  Stream<T> Input(Place place = Place::current()) {
    detail::RequireStorable<T>();
    return Stream<T>(detail::StreamOf<T>(*graph_, graph_->Add(abi::Node::Role::kFromTable, "", place)));
  }
  // The stream's records are added to this as they come. It lasts as long as the harness.
  template <typename T>
  std::vector<T>& Collect(const Stream<T>& stream) {
    const auto records = std::make_shared<std::vector<T>>();
    stream.ForEach([records](const T& record) { records->push_back(record); });
    return *records;
  }

  template <typename T>
  void Push(const Stream<T>& input, const std::type_identity_t<T>& record, Timestamp time = {}) {
    if constexpr (detail::Storable<T>) {
      const abi::Type type = detail::RowType<T>();
      detail::ColumnBuilder records(type);
      detail::AppendRecord(records, detail::PlainOf(record), type);
      ChangeKind change = ChangeKind::kInsert;
      if constexpr (detail::kIsChange<T>) change = record.kind;
      PushRow(input.tap().input.node, records.View(), time, change);
    }
  }

  // Of all inputs. Event-time timers at or before it fire.
  void AdvanceWatermark(Timestamp watermark);
  // Processing time begins at 0. Timers fire, and state expires.
  void AdvanceClock(Duration duration);
  // Ends the inputs.
  void Finish();

  // Sinks then commit.
  std::shared_ptr<const Checkpoint> Snapshot();
  // Makes all functions anew, as a restart does.
  void Restore(const std::shared_ptr<const Checkpoint>& checkpoint);

 private:
  class Machine;

  void PushRow(uint32_t node, const abi::Column& record, Timestamp time, ChangeKind change);
  Machine& machine();

  int64_t now_ = 0;
  std::unique_ptr<Machine> machine_;
};

struct JobResult {
  // Of `weir run`: 0 if the job has finished.
  int exit_code = 0;
  // What the job has printed, as lines of CSV.
  std::vector<std::string> lines;
  std::string errors;
};

// Runs a job's library to its end with `weir run`. `flags` are that command's, such as {"-p", "4"}.
JobResult RunJob(const std::string& library, const std::vector<std::string>& arguments = {},
                 const std::vector<std::string>& flags = {}, const std::string& program = WEIR_PROGRAM);

}  // namespace weir::inline sdk
