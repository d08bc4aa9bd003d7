// Compares a file that is found with one that is known.
#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>

#include "connectors/filesystem/file_table.h"
#include "connectors/filesystem/watch/known_files.h"

namespace weir {

// A file as far as a poll has seen it. So no byte is read before a copy that lacks it could be noticed.
class ListedBytes final : public ReadableFile {
 public:
  ListedBytes(std::shared_ptr<ReadableFile> file, uint64_t size) : file_(std::move(file)), size_(size) {}

  StatusOr<size_t> ReadAt(uint64_t offset, std::span<char> into) override {
    return file_->ReadAt(offset, into.first(std::min<uint64_t>(into.size(), size_ - std::min(size_, offset))));
  }
  StatusOr<FileInfo> Stat() override { return file_->Stat(); }

  [[nodiscard]] ReadableFile& whole() { return *file_; }
  [[nodiscard]] uint64_t size() const { return size_; }
  void set_size(uint64_t size) { size_ = size; }

 private:
  std::shared_ptr<ReadableFile> file_;
  uint64_t size_;
};

// Null if another file, or none, is at its path by now.
StatusOr<std::shared_ptr<ReadableFile>> OpenSame(const FileTable& table, const FileSplit& file);

// For KnownFile::edges. Stored positions depend on its values.
StatusOr<uint64_t> HashEdges(ReadableFile& file, uint64_t size);

// Whether the open file, by its edges, has at most grown since the known one's stamp.
StatusOr<bool> IsIntact(const KnownFile& known, ReadableFile& file);

struct Likeness {
  enum Kind : uint8_t {
    kOther,
    // It ends before the known file's offset.
    kShorter,
    // These hold all that was read.
    kSame,
    kLonger,
  };

  [[nodiscard]] bool holds_all() const { return kind >= kSame; }

  Kind kind = kOther;
  // Of the contents that were compared.
  ContentHasher contents;
  // They end inside a packed block.
  bool is_cut_short = false;
};

// Reads the file, unpacked, up to the known one's offset.
StatusOr<Likeness> Compare(const FileTable& table, const KnownFile& known, const FileSplit& found,
                           const std::shared_ptr<ReadableFile>& file);

// Whether its name lets the found file be what has become of a known one that is gone. Contents alone would not do, as
// two deliveries may have the same rows.
bool MayBeHeir(const FileSplit& known, const FileSplit& found, bool is_listed);

}  // namespace weir
