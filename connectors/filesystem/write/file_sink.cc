#include "connectors/filesystem/write/file_sink.h"

#include <deque>

#include "common/base/bytes.h"
#include "common/storage/local_file_system.h"
#include "connectors/filesystem/write/part_writer.h"

namespace weir {
namespace {

// What one subtask has pending at a checkpoint.
struct PendingOutput {
  // Version 1 has no writer, and no checkpoints of files.
  static constexpr uint8_t kVersion = 2;

  // The table's directory, to which the names are relative.
  std::string directory;
  std::string writer;
  std::vector<StagedFile> files;
  PartitionProgress partitions;

  std::string Serialize() const {
    std::string bytes;
    PutFixed(bytes, kVersion);
    PutSized(bytes, directory);
    PutSized(bytes, writer);
    partitions.Serialize(bytes);
    for (const StagedFile& file : files) {
      PutSized(bytes, file.hidden_name);
      PutSized(bytes, file.partition);
      PutSized(bytes, file.name);
      PutFixed(bytes, file.size);
      PutFixed<uint8_t>(bytes, file.open ? 1 : 0);
      PutFixed(bytes, file.checkpoint);
    }
    return bytes;
  }

  static StatusOr<PendingOutput> Deserialize(std::string_view bytes) {
    ByteReader reader(bytes);
    const auto version = reader.Fixed<uint8_t>();
    if (version < 1 || version > kVersion) return DataLoss("the file sink's stored state has an unknown version");
    PendingOutput pending = {.directory = std::string(reader.Sized())};
    if (version > 1) pending.writer = reader.Sized();
    pending.partitions = PartitionProgress::Deserialize(reader);
    while (!reader.rest().empty()) {
      pending.files.push_back({.hidden_name = std::string(reader.Sized()),
                               .partition = std::string(reader.Sized()),
                               .name = std::string(reader.Sized()),
                               .size = reader.Fixed<uint64_t>(),
                               .open = reader.Fixed<uint8_t>() != 0,
                               .checkpoint = version > 1 ? reader.Fixed<uint64_t>() : 0});
    }
    if (!reader.ok()) return DataLoss("the file sink's stored state is cut short");
    return pending;
  }
};

class FileSinkWriter final : public SinkWriter {
 public:
  FileSinkWriter(std::shared_ptr<const FileTable> table, std::unique_ptr<Encoder> encoder, const WriteRequest& request)
      : table_(std::move(table)),
        is_first_subtask_(request.subtask == 0),
        staging_(table_, request),
        partitions_(table_, staging_, request),
        parts_(*table_, std::move(encoder), staging_, partitions_) {}

  // One subtask finishes the work of all, whatever the parallelism was. No later checkpoint can
  // complete before it has.
  Status Recover(std::span<const std::string> restored) {
    if (!is_first_subtask_) return OkStatus();
    for (const std::string& bytes : restored) {
      WEIR_ASSIGN_OR_RETURN(const PendingOutput pending, PendingOutput::Deserialize(bytes));
      if (pending.directory != table_->path && !pending.files.empty()) {
        return FailedPrecondition("the checkpoint has output to commit in '{}', but the table's 'path' is now '{}'",
                                  pending.directory, table_->path);
      }
      WEIR_RETURN_IF_ERROR(staging_.Recover(pending.files, pending.writer));
      if (pending.directory == table_->path) partitions_.Adopt(pending.partitions);
    }
    return staging_.RemoveLeftovers();
  }

  Status Write(const Batch& batch) override { return parts_.Write(batch); }

  Status AdvanceWatermark(Millis watermark) override {
    watermark_ = watermark;
    return OkStatus();
  }

  StatusOr<std::vector<std::string>> Prepare(uint64_t checkpoint, bool last) override {
    PendingOutput pending = {
        .directory = table_->path, .writer = staging_.writer(), .partitions = partitions_.Snapshot(watermark_, last)};
    WEIR_ASSIGN_OR_RETURN(std::vector<StagedFile> files, parts_.Flush(pending.partitions));
    for (StagedFile& file : files) file.checkpoint = checkpoint;
    for (const Prepared& earlier : prepared_) {
      pending.files.insert(pending.files.end(), earlier.closed_files.begin(), earlier.closed_files.end());
    }
    pending.files.insert(pending.files.end(), files.begin(), files.end());
    std::erase_if(files, [](const StagedFile& file) { return file.open; });
    prepared_.push_back({checkpoint, std::move(files), pending.partitions});
    return std::vector{pending.Serialize()};
  }

  Status Commit(uint64_t checkpoint) override {
    std::optional<PartitionProgress> progress;
    for (; !prepared_.empty() && prepared_.front().checkpoint <= checkpoint; prepared_.pop_front()) {
      WEIR_RETURN_IF_ERROR(staging_.Commit(prepared_.front().closed_files, prepared_.front().checkpoint));
      progress = std::move(prepared_.front().partitions);
    }
    if (!progress) return OkStatus();
    WEIR_RETURN_IF_ERROR(partitions_.Commit(*progress));
    // A writer that was paused may have left more since the restore.
    return progress->last && is_first_subtask_ ? staging_.RemoveLeftovers() : OkStatus();
  }

 private:
  struct Prepared {
    uint64_t checkpoint;
    std::vector<StagedFile> closed_files;
    PartitionProgress partitions;
  };

  std::shared_ptr<const FileTable> table_;
  bool is_first_subtask_;
  StagingArea staging_;
  PartitionCommitter partitions_;
  PartWriter parts_;
  Millis watermark_ = kMinTime;
  std::deque<Prepared> prepared_;
};

class FileSink final : public Sink {
 public:
  explicit FileSink(std::shared_ptr<const FileTable> table) : table_(std::move(table)) {}

  ChangeMode change_mode() const override { return table_->change_mode(); }

  SinkGuarantee guarantee(bool /*updating*/) const override {
    return {.promise = "exactly once",
            .waits_for_checkpoint = true,
            .other_wait = table_->rolling.age ? "until 'sink.rolling-policy.*' closes the file" : ""};
  }

  StatusOr<std::unique_ptr<SinkWriter>> Open(const WriteRequest& request) const override {
    WEIR_ASSIGN_OR_RETURN(std::unique_ptr<Encoder> encoder, table_->format->MakeEncoder());
    const Status made = table_->files->MakeDirectory(table_->path);
    // A server that the job has never reached is likely at another address. It has reached that of its checkpoints.
    if (!made.ok() && table_->files->is_object_store() && request.attempt == 1 && LocalPath(request.checkpoint_dir)) {
      return FailedPrecondition("{}", Message(made));
    }
    WEIR_RETURN_IF_ERROR(made);
    auto writer = std::make_unique<FileSinkWriter>(table_, std::move(encoder), request);
    WEIR_RETURN_IF_ERROR(writer->Recover(request.restored));
    return writer;
  }

  // Partitions may still wait for their success files.
  StatusOr<std::string> AfterCommit(std::string_view prepared) const override {
    WEIR_ASSIGN_OR_RETURN(PendingOutput pending, PendingOutput::Deserialize(prepared));
    pending.files.clear();
    return pending.partitions.waiting.empty() ? std::string() : pending.Serialize();
  }

 private:
  std::shared_ptr<const FileTable> table_;
};

}  // namespace

std::unique_ptr<Sink> MakeFileSink(const TableSpec& table, TableOptions& options) {
  std::shared_ptr<const FileTable> files = ReadFileTable(table, options);
  if (options.Switch("auto-compaction")) {
    options.NotSupported("auto-compaction", "set 'sink.rolling-policy.rollover-interval' to get fewer, larger files");
  }
  if (options.status().ok() && files->files->is_object_store() && files->rolling.file_bytes > size_t{4} << 30) {
    options.Reject("sink.rolling-policy.file-size", "is too large for S3 to copy at a commit; use at most '4gb'");
  }
  if (options.status().ok() && files->format) options.Fail(files->format->MakeEncoder().status());
  return std::make_unique<FileSink>(std::move(files));
}

}  // namespace weir
