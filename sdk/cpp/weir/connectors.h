// What users derive their own sources and sinks from. Nothing here is virtual: a method of the derived class hides
// the one of the same name.
#pragma once

#include <cstdint>
#include <vector>

#include "weir/detail/shape.h"

namespace weir::inline sdk {

// What a source's Read says of its split.
struct Progress {
  static Progress More() { return {}; }
  // Nothing more is expected for this long.
  static Progress Wait(Duration duration) { return {false, duration}; }
  static Progress End() { return {true, {}}; }

  bool ended = false;
  Duration wait{};
};

// Takes the records that a source reads.
template <typename T>
class SourceOutput {
 public:
  SourceOutput(detail::ColumnBuilder& records, size_t room) : records_(records), room_(room) {}

  void Emit(const T& record) { detail::AppendRecord(records_, record, type_); }
  // Read should return once it is.
  [[nodiscard]] bool full() const { return records_.size() >= room_; }

 private:
  detail::ColumnBuilder& records_;
  const size_t room_;
  const abi::Type type_;
};

// A source is read in splits, each by a copy of its own, from a Position. Positions are checkpointed, so after a
// failure Read is called again with an earlier one. The derived class has:
//
//   weir::Progress Read(Position& position, weir::SourceOutput<Record>& output);
//
// which emits some records, moves `position` past them, and does not block for long.
template <typename RecordType, typename PositionType>
struct Source {
  using Record = RecordType;
  using Position = PositionType;

  // The first position of each split. Only the client asks.
  [[nodiscard]] std::vector<Position> Splits() const { return {Position{}}; }
  // Whether all splits end.
  [[nodiscard]] bool Bounded() const { return false; }
};

// A sink that commits in two phases, and so writes each record exactly once. Each subtask has a copy of its own.
// The derived class has:
//
//   void Open(const weir::Subtask&);            if it wishes
//   void Write(const Record&);
//   Transaction Prepare(uint64_t checkpoint);   makes what was written since the last one durable, but not visible
//   void Commit(const Transaction&);            makes it visible. It may be repeated, also by another process
template <typename RecordType, typename TransactionType>
struct Sink {
  using Record = RecordType;
  using Transaction = TransactionType;

  // Called in one subtask at each start, once all that the restored checkpoint had prepared is committed. What
  // earlier attempts have written beyond that will never be, and may be deleted. This attempt is already writing.
  void DiscardUncommitted(const Subtask& /*subtask*/) {}
};

}  // namespace weir::inline sdk
