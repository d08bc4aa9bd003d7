// Spreads one subtask's rows over partitions and hidden files, and rolls the files.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "common/connector/dead_letters.h"
#include "connectors/filesystem/file_table.h"
#include "connectors/filesystem/write/staging_area.h"
#include "connectors/filesystem/write/waiting_partitions.h"

namespace weir {

// Rows wait in memory until there are enough to write. Beyond a few files, each is suspended between its writes. So
// each partition has one file under way, however many there are, within a fixed amount of memory and descriptors.
class PartWriter {
 public:
  // The references must outlive it.
  PartWriter(const FileTable& table, const StagingArea& staging, WaitingPartitions& partitions, const Type& row_type,
             const WriteRequest& request);
  PartWriter(const PartWriter&) = delete;
  PartWriter& operator=(const PartWriter&) = delete;
  // Removes the files that Flush never returned, as no checkpoint can name them.
  ~PartWriter();

  // What the names of its files begin with.
  const std::string& name() const { return name_; }

  Status Write(const Batch& batch);
  // The rows that the format or the partitioning cannot hold.
  RefusedRows& refused() { return refused_; }

  // Makes all rows durable. Returns the files that were closed since the last call, and those that
  // stay open, which a file does only if the rolling policy wants it, its partition is not due, it needs no footer, and
  // the job is not `closing`.
  StatusOr<std::vector<v1::StagedFile>> Flush(bool closing);

 private:
  // The file that is being written in one partition.
  struct Part {
    std::string partition;
    // Its size counts what was written to `file`, which is null until then.
    v1::StagedFile staged;
    std::unique_ptr<WritableFile> file;
    // Null until the file has a row.
    std::unique_ptr<Encoder> encoder;
    std::string unwritten;
    // Those, and what the encoder holds back, when they were last counted.
    size_t waiting_bytes = 0;
    Millis started = 0;
    Millis last_row = 0;
    // Those of the current batch.
    std::vector<uint32_t> rows;

    bool empty() const { return !encoder; }
  };

  Status Distribute(const Batch& batch);
  Part& PartFor(const std::string& partition);
  // `stored` has the columns of `batch` that files hold.
  Status Append(Part& part, const Batch& batch, const Batch& stored, Millis now);
  Status Refuse(const Batch& batch, uint32_t row, const Status& error);
  bool IsOld(const Part& part, Millis now) const;
  Status StartFile(Part& part, Millis now);
  void Recount(Part& part);
  // Whether so many files are under way that each must be suspended after a write.
  bool IsCrowded() const;
  // Adds what the encoder holds back to `unwritten`, and with `ends_file` the footer.
  static Status Drain(Part& part, bool ends_file);
  void Name(Part& part);
  // These two touch only the part, so several may run at once. REQUIRES: it is named.
  Status Store(Part& part) const;
  Status MakeDurable(Part& part, bool ends_file) const;
  Status WriteOut(Part& part);
  Status Roll(Part& part);
  void NoteClosed(Part& part);
  Status LimitMemory();

  const FileTable& table_;
  const StagingArea& staging_;
  WaitingPartitions& partitions_;
  const std::string name_;
  const Type row_type_;
  RefusedRows refused_;
  uint64_t files_made_ = 0;
  absl::flat_hash_map<std::string, std::unique_ptr<Part>> parts_;
  std::vector<Part*> in_batch_;
  // Those that are named, and not yet closed.
  size_t files_under_way_ = 0;
  size_t waiting_bytes_ = 0;
  std::vector<v1::StagedFile> closed_;
  // The hidden names of files that no checkpoint knows.
  std::vector<std::string> unprepared_;
  std::string directory_;
};

}  // namespace weir
