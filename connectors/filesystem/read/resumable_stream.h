// A file that is packed or converted can only be read from its start. This lets thousands of them be read in turns
// without beginning again, and without a descriptor for each.
#pragma once

#include <cstdint>
#include <list>
#include <memory>
#include <optional>
#include <string>

#include "common/storage/spool.h"
#include "connectors/filesystem/read/byte_stream.h"

namespace weir {

// What OpenByteStream gives, with the means to let go of the file. After an error of one of those it is only destroyed.
class ResumableStream final : public ByteStream {
 public:
  static StatusOr<std::unique_ptr<ResumableStream>> Open(std::shared_ptr<ReadableFile> file, std::string path,
                                                         std::optional<std::string> charset, bool growing);

  StatusOr<size_t> Read(std::span<char> into) override;
  StatusOr<bool> Skip(uint64_t count) override;
  [[nodiscard]] StreamEnd ending() const override { return source_ ? source_->ending() : StreamEnd::kUnknown; }
  void StopGrowing() override;
  [[nodiscard]] std::optional<uint64_t> file_offset() const override;
  [[nodiscard]] size_t held_bytes() const override { return source_ ? source_->held_bytes() : 0; }

  // Takes back the bytes that it gave last, to give them again.
  Status Unread(std::string_view bytes);
  // Frees its memory. It unpacks ahead into a spool first: at least `least_bytes`, and several times what it has so
  // far, so that beginning again after that costs little beside it.
  Status SpoolAhead(uint64_t least_bytes);
  // Nothing may be read between these two. REQUIRES: the file that it is given has the same contents.
  void LetGoOfFile();
  void Resume(std::shared_ptr<ReadableFile> file);

 private:
  class Handle;

  ResumableStream(std::string path, std::optional<std::string> charset, bool growing);

  Status OpenSource();
  StatusOr<size_t> ReadSource(std::span<char> into);

  const std::string path_;
  const std::optional<std::string> charset_;
  bool growing_;
  const std::shared_ptr<Handle> handle_;
  // What comes before the next bytes of the source.
  std::list<Spool> spooled_;
  // Null once it has been freed. It stands, or stood, so far on.
  std::unique_ptr<ByteStream> source_;
  uint64_t source_offset_ = 0;
  bool source_ended_ = false;
};

}  // namespace weir
