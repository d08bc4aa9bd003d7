#include "connectors/filesystem/write/file_sink.h"

#include "common/connector/retry.h"
#include "common/storage/local_file_system.h"
#include "connectors/filesystem/write/file_committer.h"
#include "connectors/filesystem/write/part_writer.h"
#include "connectors/filesystem/write/stored_forms.h"

namespace weir {
namespace {

class FileSinkWriter final : public SinkWriter {
 public:
  FileSinkWriter(const FileTable& table, const Type& row_type, const WriteRequest& request)
      : table_(table),
        staging_(table, request),
        partitions_(table),
        parts_(table, staging_, partitions_, row_type, request) {}

  Status Write(const Batch& batch) override { return parts_.Write(batch); }
  std::vector<DeadLetter> TakeDeadLetters() override { return parts_.refused().Take(); }

  Status AdvanceWatermark(Millis watermark) override {
    watermark_ = watermark;
    return OkStatus();
  }

  StatusOr<SinkItems> Prepare(uint64_t checkpoint, bool closing) override {
    v1::FileSinkItem item;
    item.set_directory(table_.path);
    item.set_writer(parts_.name());
    item.set_closing(closing);
    partitions_.Prepare(checkpoint, watermark_, item);
    item.mutable_files()->Add(closed_.begin(), closed_.end());
    WEIR_ASSIGN_OR_RETURN(std::vector<v1::StagedFile> files, parts_.Flush(closing));
    for (v1::StagedFile& file : files) {
      file.set_checkpoint(checkpoint);
      *item.add_files() = file;
      if (!file.open()) closed_.push_back(std::move(file));
    }
    return SinkItems{kFileSinkItem.Encode(item)};
  }

  Status OnCompleted(uint64_t checkpoint) override {
    std::erase_if(closed_, [&](const v1::StagedFile& file) { return file.checkpoint() <= checkpoint; });
    partitions_.OnCompleted(checkpoint);
    return OkStatus();
  }

 private:
  const FileTable& table_;
  const StagingArea staging_;
  WaitingPartitions partitions_;
  PartWriter parts_;
  Millis watermark_ = kMinTime;
  // Those that no completed checkpoint covers.
  std::vector<v1::StagedFile> closed_;
};

class FileSink final : public Sink {
 public:
  FileSink(std::shared_ptr<const FileTable> table, Type row_type)
      : table_(std::move(table)), row_type_(std::move(row_type)) {}

  ChangeMode change_mode() const override { return table_->change_mode(); }
  bool sets_rows_aside() const override { return true; }

  SinkGuarantee guarantee(bool /*updating*/) const override {
    return {.promise = "exactly once",
            .waits_for_checkpoint = true,
            .other_wait = table_->rolling.age ? "until 'sink.rolling-policy.*' closes the file" : ""};
  }

  StatusOr<std::unique_ptr<SinkWriter>> OpenWriter(const WriteRequest& request) const override {
    WEIR_RETURN_IF_ERROR(MakeDirectory(request));
    return std::make_unique<FileSinkWriter>(*table_, row_type_, request);
  }

  StatusOr<std::unique_ptr<Committer>> OpenCommitter(const SinkContext& context) const override {
    if (context.parallelism > 0) WEIR_RETURN_IF_ERROR(MakeDirectory(context));
    return MakeFileCommitter(*table_, context);
  }

  // Partitions may still wait for their success files.
  StatusOr<std::string> AfterCommit(std::string_view stored) const override {
    WEIR_ASSIGN_OR_RETURN(v1::FileSinkItem item, kFileSinkItem.Decode(stored));
    item.clear_files();
    return item.waiting().empty() ? std::string() : kFileSinkItem.Encode(item);
  }

 private:
  Status MakeDirectory(const SinkContext& context) const {
    const Status made = table_->files->MakeDirectory(table_->path);
    // The job has reached the server of its checkpoints already.
    const bool is_new_server = table_->files->is_object_store() && LocalPath(context.checkpoint_dir);
    return is_new_server ? AtFirstContact(made, context.untried) : made;
  }

  std::shared_ptr<const FileTable> table_;
  Type row_type_;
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
  return std::make_unique<FileSink>(std::move(files), table.row_type);
}

}  // namespace weir
