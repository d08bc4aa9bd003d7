// The connector of `weir test`. See common/connector/stand_in.h.
#include "common/connector/connector.h"
#include "common/connector/sink.h"
#include "common/connector/stand_in.h"
#include "common/format/table_options.h"

namespace weir {
namespace {

Split OnlySplit() { return {.id = "rows"}; }

class StandInEnumerator final : public Enumerator {
 public:
  StatusOr<Enumeration> Begin() override { return Enumeration{.splits = {OnlySplit()}}; }
};

class StandInRows final : public SplitReader {
 public:
  explicit StandInRows(const StandIn::Supply& supply) : supply_(supply) {}

  StatusOr<ReadResult> Read(size_t max_rows) override {
    constexpr int64_t kPauseUs = 2000;
    if (supply_.after && !supply_.after->has_passed()) return ReadResult{.ready_at_us = SteadyMicros() + kPauseUs};
    // Only now, as the rows of a version are passed on between two reads.
    if (has_given_all_) return ReadResult{.ended = true};
    const size_t first = next_;
    if (first < supply_.rows.size) next_ += supply_.rows.RowsOfPart(first, max_rows, kBatchBytes);
    has_given_all_ = next_ == supply_.rows.size;
    const bool has_versions = supply_.versioning != Versioning::kNone;
    return ReadResult{.batch = supply_.rows.Slice(first, next_ - first),
                      .begins_version = has_versions && first == 0,
                      .ends_version = has_versions && has_given_all_};
  }

  [[nodiscard]] Split Remaining() const override { return OnlySplit(); }

 private:
  const StandIn::Supply& supply_;
  size_t next_ = 0;
  bool has_given_all_ = false;
};

class StandInReader final : public Reader {
 public:
  explicit StandInReader(std::shared_ptr<StandIn> table) : table_(std::move(table)) {}

  StatusOr<std::unique_ptr<SplitReader>> Open(const Split& /*split*/) override {
    return std::make_unique<StandInRows>(table_->supply());
  }

  // The first barrier after the last row can be ahead of the end of the input. The second is behind it.
  void Acknowledge(std::span<const Split> splits) override {
    if (has_ended_) table_->MarkPassed();
    has_ended_ |= std::ranges::any_of(splits, &Split::ended);
  }

 private:
  const std::shared_ptr<StandIn> table_;
  bool has_ended_ = false;
};

class StandInSource final : public Source {
 public:
  explicit StandInSource(std::shared_ptr<StandIn> table)
      : Source({.change_mode = table->supply().change_mode, .versioning = table->supply().versioning}),
        table_(std::move(table)) {}

  [[nodiscard]] std::unique_ptr<Enumerator> MakeEnumerator(const EnumerationRequest& /*request*/) const override {
    return std::make_unique<StandInEnumerator>();
  }
  [[nodiscard]] std::unique_ptr<Reader> MakeReader(const ReadRequest& /*request*/) const override {
    return std::make_unique<StandInReader>(table_);
  }

 private:
  const std::shared_ptr<StandIn> table_;
};

class StandInWriter final : public SinkWriter {
 public:
  // Without a table, the rows are discarded.
  StandInWriter(std::shared_ptr<StandIn> table, const Type& row_type) : table_(std::move(table)), copy_(row_type) {}

  Status Write(const Batch& batch) override {
    if (!table_) return OkStatus();
    copy_.AppendBatch(batch);
    table_->AddWritten(copy_.Finish());
    return OkStatus();
  }

 private:
  const std::shared_ptr<StandIn> table_;
  BatchBuilder copy_;
};

class StandInSink final : public Sink {
 public:
  StandInSink(std::optional<std::string> id, Type row_type) : id_(std::move(id)), row_type_(std::move(row_type)) {}

  ChangeMode change_mode() const override { return ChangeMode::kRetract; }
  StatusOr<std::unique_ptr<SinkWriter>> OpenWriter(const WriteRequest& /*request*/) const override {
    WEIR_ASSIGN_OR_RETURN(std::shared_ptr<StandIn> table, id_ ? StandIn::Find(*id_) : std::shared_ptr<StandIn>());
    return std::make_unique<StandInWriter>(std::move(table), row_type_);
  }

 private:
  const std::optional<std::string> id_;
  const Type row_type_;
};

std::unique_ptr<Source> MakeStandInSource(const TableSpec& /*table*/, TableOptions& options) {
  StatusOr<std::shared_ptr<StandIn>> table = StandIn::Find(options.Required(kStandInId));
  options.Fail(table.status());
  return table.ok() ? std::make_unique<StandInSource>(*std::move(table)) : nullptr;
}

// The planner makes it before there is a StandIn.
std::unique_ptr<Sink> MakeStandInSink(const TableSpec& table, TableOptions& options) {
  return std::make_unique<StandInSink>(options.Text(kStandInId), table.row_type);
}

}  // namespace

Connector StandInConnector() {
  return {.name = kStandInConnector,
          .make_source = MakeStandInSource,
          .make_sink = MakeStandInSink,
          .options = {declare::Text(kStandInId, "That of the StandIn. A sink without one discards its rows.")},
          .keeps_rows = false,
          .is_internal = true};
}

}  // namespace weir
