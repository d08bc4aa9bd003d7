#include "client/cli/result_journal.h"

#include <absl/container/flat_hash_map.h>

#include <cerrno>
#include <cstdio>
#include <map>
#include <string>
#include <utility>

#include "client/local/scratch_directory.h"
#include "common/base/bytes.h"
#include "common/data/encoding.h"

namespace weir {
namespace {

// Keeps the net effect of the changes, so it grows with the result rather than with its history.
class RetractingJournal final : public ResultJournal {
 public:
  explicit RetractingJournal(Type row_type) : row_type_(std::move(row_type)) {}

  Batch Admit(Batch changes, uint64_t after_checkpoint) override {
    NetCounts& counts = printed_[after_checkpoint];
    EncodeRows(changes.columns, changes.size, encoded_);
    for (size_t row = 0; row < changes.size; ++row) {
      Count(counts, encoded_[row], IsRetraction(changes.change(row)) ? -1 : 1);
    }
    return changes;
  }

  void OnCheckpointCompleted(uint64_t checkpoint) override {
    printed_.erase(printed_.begin(), printed_.lower_bound(checkpoint));
  }

  StatusOr<std::vector<Batch>> OnRestore(uint64_t checkpoint) override {
    OnCheckpointCompleted(checkpoint);
    NetCounts total;
    for (const auto& [after, counts] : std::exchange(printed_, {})) {
      for (const auto& [row, count] : counts) Count(total, row, count);
    }
    std::vector<std::string_view> added;
    std::vector<std::string_view> removed;
    for (const auto& [row, count] : total) {
      std::vector<std::string_view>& rows = count > 0 ? added : removed;
      rows.insert(rows.end(), std::abs(count), row);
    }
    // Deletions go first, so that a reader who keeps rows by key never has two for one.
    std::vector<Batch> undo;
    AppendBatches(added, Change::kDelete, undo);
    AppendBatches(removed, Change::kInsert, undo);
    return undo;
  }

  uint64_t awaited_rows() const override { return 0; }

 private:
  // By the row's encoding. No count is 0.
  using NetCounts = absl::flat_hash_map<std::string, int64_t>;

  static void Count(NetCounts& counts, std::string_view row, int64_t change) {
    const auto entry = counts.try_emplace(absl::string_view(row.data(), row.size()), 0).first;
    entry->second += change;
    if (entry->second == 0) counts.erase(entry);
  }

  void AppendBatches(std::span<std::string_view> rows, Change change, std::vector<Batch>& batches) const {
    constexpr size_t kBatchRows = 4096;
    for (size_t first = 0; first < rows.size(); first += kBatchRows) {
      const size_t size = std::min(kBatchRows, rows.size() - first);
      const std::vector<MutableColumnPtr> columns = MakeColumns(row_type_);
      DecodeRows(rows.subspan(first, size), columns);
      batches.push_back({size, {columns.begin(), columns.end()}, std::vector<Change>(size, change)});
    }
  }

  Type row_type_;
  ByteRows encoded_;
  // By the checkpoint that they came after.
  std::map<uint64_t, NetCounts> printed_;
};

// Any number of fingerprints, of which all but the latest are in a file without a name.
class Fingerprints {
 public:
  void Add(uint64_t fingerprint) {
    latest_.push_back(fingerprint);
    if (latest_.size() % kMostInMemory == 0) MoveToFile();
  }

  Status CountInto(absl::flat_hash_map<uint64_t, uint64_t>& counts) const {
    if (file_ && std::fseek(file_.get(), 0, SEEK_SET) != 0) return ReadError();
    for (size_t i = 0; i < in_file_; ++i) {
      uint64_t fingerprint = 0;
      if (std::fread(&fingerprint, sizeof(fingerprint), 1, file_.get()) != 1) return ReadError();
      ++counts[fingerprint];
    }
    for (const uint64_t fingerprint : latest_) ++counts[fingerprint];
    return OkStatus();
  }

 private:
  static constexpr size_t kMostInMemory = size_t{1} << 18;

  static Status ReadError() { return SystemError(errno, "read", "the temporary list of printed rows"); }

  // A result is not given up for want of a temporary directory: what cannot be written stays in memory.
  void MoveToFile() {
    if (!file_) {
      const StatusOr<std::string> directory = MakePrivateDirectory();
      if (!directory.ok()) return;
      file_.reset(std::fopen((*directory + "/printed").c_str(), "w+be"));
      RemoveScratchDirectory(*directory);
    }
    if (!file_ || std::fseek(file_.get(), in_file_ * sizeof(uint64_t), SEEK_SET) != 0 ||
        std::fwrite(latest_.data(), sizeof(uint64_t), latest_.size(), file_.get()) != latest_.size() ||
        std::fflush(file_.get()) != 0) {
      return;
    }
    in_file_ += latest_.size();
    latest_.clear();
  }

  std::unique_ptr<FILE, int (*)(FILE*)> file_ = {nullptr, &std::fclose};
  size_t in_file_ = 0;
  std::vector<uint64_t> latest_;
};

// A replay may come in another order and from other subtasks, so rows are matched by value. A
// fingerprint stands for each, which makes the journal eight bytes a row.
class SwallowingJournal final : public ResultJournal {
 public:
  Batch Admit(Batch changes, uint64_t after_checkpoint) override {
    Fingerprints& printed = printed_[after_checkpoint];
    EncodeRows(changes.columns, changes.size, encoded_);
    fresh_.clear();
    for (uint32_t row = 0; row < changes.size; ++row) {
      // A swallowed row is recorded too, as the next restart may replay it again.
      const uint64_t fingerprint = HashBytes(encoded_[row]);
      printed.Add(fingerprint);
      const auto awaited = awaited_.find(fingerprint);
      if (awaited == awaited_.end()) {
        fresh_.push_back(row);
      } else if (--awaited->second == 0) {
        awaited_.erase(awaited);
      }
    }
    if (awaited_.empty()) awaited_.rehash(0);
    return fresh_.size() == changes.size ? std::move(changes) : changes.Take(fresh_);
  }

  void OnCheckpointCompleted(uint64_t checkpoint) override {
    printed_.erase(printed_.begin(), printed_.lower_bound(checkpoint));
  }

  StatusOr<std::vector<Batch>> OnRestore(uint64_t checkpoint) override {
    OnCheckpointCompleted(checkpoint);
    for (const auto& [after, fingerprints] : std::exchange(printed_, {}))
      WEIR_RETURN_IF_ERROR(fingerprints.CountInto(awaited_));
    return std::vector<Batch>();
  }

  uint64_t awaited_rows() const override {
    uint64_t rows = 0;
    for (const auto& [fingerprint, count] : awaited_) rows += count;
    return rows;
  }

 private:
  ByteRows encoded_;
  std::vector<uint32_t> fresh_;
  // By the checkpoint that they came after.
  std::map<uint64_t, Fingerprints> printed_;
  absl::flat_hash_map<uint64_t, uint64_t> awaited_;
};

}  // namespace

std::unique_ptr<ResultJournal> ResultJournal::Make(const Type& row_type, bool updating) {
  if (updating) return std::make_unique<RetractingJournal>(row_type);
  return std::make_unique<SwallowingJournal>();
}

}  // namespace weir
