#include <absl/container/flat_hash_set.h>

#include <algorithm>
#include <numeric>

#include "common/base/bytes.h"
#include "common/connector/jdbc/fence.h"
#include "common/connector/jdbc/jdbc.h"
#include "common/connector/jdbc/row_writer.h"
#include "common/connector/jdbc/session.h"
#include "common/connector/jdbc/undo_log.h"
#include "common/data/encoding.h"

namespace weir {
namespace jdbc {
namespace {

// Whatever the options say.
constexpr size_t kMostBufferedBytes = 16 << 20;

// The keys that the undo log has had since the last barrier. Forgetting one only makes the log longer.
class LoggedKeys {
 public:
  bool Contains(std::string_view key) const { return keys_.contains(key); }
  void Add(std::string_view key) {
    if (bytes_.allocated_bytes() + (keys_.size() * sizeof(std::string_view)) > kMostBufferedBytes) Clear();
    keys_.insert(bytes_.Copy(key));
  }
  void Clear() { *this = {}; }

 private:
  Arena bytes_;
  absl::flat_hash_set<std::string_view> keys_;
};

Status InTransaction(Connection& connection, const std::function<Status()>& work) {
  WEIR_RETURN_IF_ERROR(connection.Run("BEGIN").status());
  WEIR_RETURN_IF_ERROR(work());
  return connection.Run("COMMIT").status();
}

class JdbcWriter final : public SinkWriter {
 public:
  JdbcWriter(std::shared_ptr<const Table> table, const WriteRequest& request)
      : table_(std::move(table)),
        zone_(request.zone),
        undoes_(table_->undoes.value_or(request.updating)),
        session_(*table_, request.cancelled, [this](Connection& connection) { return Greet(connection); }),
        buffer_(table_->row_type) {}

  Status Open(const WriteRequest& request) {
    if (table_->primary_key.empty()) return Failed(session_.Open(request.attempt));
    WEIR_ASSIGN_OR_RETURN(FileSystem* const files, FileSystem::For(request.checkpoint_dir));
    const std::string home = fmt::format("{}/jdbc-{:016x}", request.checkpoint_dir, HashBytes(request.operator_uid));
    fence_.emplace(*files, home + "/attempts", request);
    WEIR_RETURN_IF_ERROR(Failed(session_.Open(request.attempt)));
    WEIR_ASSIGN_OR_RETURN(log_, UndoLog::Open(*files, home + "/undo", request, rows_->shape()));
    if (request.attempt <= 1) return OkStatus();
    return Run([&](Connection& connection) { return fence_->Alone(connection, [&] { return Undo(connection); }); });
  }

  Status Write(const Batch& batch) override {
    if (buffer_.size() == 0 && table_->flush_interval > 0) due_ = SaturatingAdd(WallMillis(), table_->flush_interval);
    buffer_.AppendBatch(batch);
    batch.RowSizes(sizes_);
    buffered_bytes_ = std::accumulate(sizes_.begin(), sizes_.end(), buffered_bytes_ + batch.size);
    const bool full = table_->flush_rows > 0 && buffer_.size() >= table_->flush_rows;
    return full || buffered_bytes_ >= kMostBufferedBytes ? Flush() : OkStatus();
  }

  Millis NextWakeUp() const override { return due_; }
  Status WakeUp() override { return Flush(); }

  StatusOr<std::vector<std::string>> Prepare(uint64_t checkpoint, bool /*closing*/) override {
    WEIR_RETURN_IF_ERROR(Flush());
    logged_.Clear();
    return log_ ? std::vector{log_->Prepare(checkpoint)} : std::vector<std::string>();
  }

  Status Commit(uint64_t checkpoint) override { return log_ ? log_->Commit(checkpoint) : OkStatus(); }

 private:
  Status Failed(const Status& status) const {
    return status.ok() ? status : Annotate(status, "cannot write " + table_->Describe());
  }
  Status Run(const Session::Work& work) { return Failed(session_.Run(table_->sink_retries, work)); }

  Status Greet(Connection& connection) {
    if (fence_) WEIR_RETURN_IF_ERROR(fence_->Enter(connection));
    WEIR_ASSIGN_OR_RETURN(rows_, RowWriter::Make(connection, *table_, zone_));
    return OkStatus();
  }

  // The first subtask to come does it for all, whatever the parallelism was.
  Status Undo(Connection& connection) {
    WEIR_RETURN_IF_ERROR(InTransaction(connection, [&] {
      return log_->ForEachToUndo([&](Changes undo) {
        if (!rows_->deletes_freely()) undo.deleted_keys.clear();
        return rows_->Apply(connection, undo);
      });
    }));
    return log_->MarkUndone();
  }

  // Only the last change of each key counts. Writers that lock rows in the same order seldom deadlock.
  void ChooseRows(const Batch& batch) {
    written_.resize(batch.size);
    std::iota(written_.begin(), written_.end(), 0);
    deleted_.clear();
    unlogged_.clear();
    if (table_->primary_key.empty()) return;
    EncodeKeys(batch.Select(table_->primary_key).columns, batch.size, keys_);
    const auto key_of = [&](uint32_t row) { return keys_[row]; };
    std::ranges::sort(written_, [&](uint32_t a, uint32_t b) {
      const int order = keys_[a].compare(keys_[b]);
      return order != 0 ? order < 0 : a > b;
    });
    written_.erase(std::ranges::unique(written_, {}, key_of).begin(), written_.end());
    std::erase_if(written_, [&](uint32_t row) {
      if (undoes_ && !logged_.Contains(keys_[row])) unlogged_.push_back(row);
      if (IsRetraction(batch.change(row))) deleted_.push_back(row);
      return IsRetraction(batch.change(row));
    });
  }

  Status Flush() {
    if (buffer_.size() == 0) return OkStatus();
    const Batch batch = buffer_.Finish();
    buffered_bytes_ = 0;
    due_ = kMaxTime;
    ChooseRows(batch);
    WEIR_RETURN_IF_ERROR(Run(
        [&](Connection& connection) { return InTransaction(connection, [&] { return Send(connection, batch); }); }));
    for (const uint32_t row : unlogged_) logged_.Add(keys_[row]);
    return OkStatus();
  }

  Status Send(Connection& connection, const Batch& batch) {
    if (!unlogged_.empty()) {
      WEIR_ASSIGN_OR_RETURN(const Changes undo, rows_->ReadBack(connection, batch, unlogged_));
      WEIR_RETURN_IF_ERROR(log_->Add(undo));
    }
    return rows_->Apply(connection, rows_->ChangesOf(batch, deleted_, written_));
  }

  std::shared_ptr<const Table> table_;
  TimeZone zone_;
  bool undoes_;
  Session session_;
  std::optional<RowWriter> rows_;
  // Only with a primary key.
  std::optional<Fence> fence_;
  std::optional<UndoLog> log_;
  LoggedKeys logged_;

  BatchBuilder buffer_;
  size_t buffered_bytes_ = 0;
  Millis due_ = kMaxTime;
  std::vector<uint32_t> sizes_;

  // Of the batch that is being flushed.
  ByteRows keys_;
  std::vector<uint32_t> written_;
  std::vector<uint32_t> deleted_;
  std::vector<uint32_t> unlogged_;
};

class JdbcSink final : public Sink {
 public:
  explicit JdbcSink(std::shared_ptr<const Table> table) : table_(std::move(table)) {}

  ChangeMode change_mode() const override {
    return table_->primary_key.empty() ? ChangeMode::kInsertOnly : ChangeMode::kUpsert;
  }

  StatusOr<std::unique_ptr<SinkWriter>> Open(const WriteRequest& request) const override {
    auto writer = std::make_unique<JdbcWriter>(table_, request);
    WEIR_RETURN_IF_ERROR(writer->Open(request));
    return writer;
  }

  // An item only says where the undo log was cut.
  StatusOr<std::string> AfterCommit(std::string_view prepared) const override { return std::string(prepared); }

 private:
  std::shared_ptr<const Table> table_;
};

}  // namespace
}  // namespace jdbc

std::unique_ptr<Sink> MakeJdbcSink(const TableSpec& table, TableOptions& options) {
  return std::make_unique<jdbc::JdbcSink>(jdbc::ReadTable(table, options));
}

}  // namespace weir
