#include "connectors/filesystem/read/file_parts.h"

#include <algorithm>

#include "connectors/filesystem/read/byte_stream.h"
#include "connectors/filesystem/read/file_decoding.h"
#include "connectors/filesystem/read/file_reader.h"

namespace weir {
namespace {

constexpr uint64_t kLeastPartBytes = 2 << 20;
// A part's mark begins so far before it, to show that it still starts with a record.
constexpr uint64_t kSeamBytes = 1024;

// Appends the starts of all parts but the first.
Status FindParts(const std::shared_ptr<const FileTable>& table, const FileSplit& whole, uint64_t count,
                 std::vector<FileSplit>& parts) {
  WEIR_ASSIGN_OR_RETURN(const std::shared_ptr<ReadableFile> file, table->files->OpenForRead(whole.path));
  WEIR_ASSIGN_OR_RETURN(const std::unique_ptr<ByteStream> stream,
                        OpenByteStream(file, whole.path, table->format->charset()));
  const std::optional<uint64_t> mark_size = stream->file_offset();
  if (!mark_size) return OkStatus();

  WEIR_ASSIGN_OR_RETURN(FileSplit part, AfterFirstRow(table, whole, file));

  const ReadRange read = RangesOf(*file, *mark_size);
  for (uint64_t i = 1; i < count; ++i) {
    const uint64_t from = std::max(part.offset, whole.stamp.size / count * i);
    WEIR_ASSIGN_OR_RETURN(const std::optional<uint64_t> start,
                          table->format->FindRecordStart(read, from, part.decoder_state));
    if (!start) continue;
    const uint64_t seam = *start - std::min(kSeamBytes, *start - 1);
    WEIR_ASSIGN_OR_RETURN(const std::string before, read(seam, *start - seam));
    ContentHasher hasher(seam);
    hasher.Add(before);
    part.mark = hasher.mark();
    parts.back().end = part.offset = *start;
    parts.push_back(part);
  }
  return OkStatus();
}

}  // namespace

StatusOr<FileSplit> AfterFirstRow(const std::shared_ptr<const FileTable>& table, const FileSplit& whole,
                                  const std::shared_ptr<ReadableFile>& file) {
  WEIR_ASSIGN_OR_RETURN(const auto reader, OpenFileReader(table, whole, {.read_type = Type::Row({})}, {file}));
  WEIR_RETURN_IF_ERROR(reader->Read(1).status());
  return reader->place();
}

std::vector<FileSplit> CutIntoParts(const std::shared_ptr<const FileTable>& table, const std::vector<FileSplit>& files,
                                    int parallelism) {
  // A part would not know the numbers of its lines.
  if (table->keeps_dead_letters) return files;
  uint64_t total = 0;
  for (const FileSplit& file : files) total += file.stamp.size;
  const uint64_t share = std::max(kLeastPartBytes, total / parallelism);
  std::vector<FileSplit> parts;
  for (const FileSplit& file : files) {
    parts.push_back(file);
    const uint64_t count = (file.stamp.size + (share / 2)) / share;
    // Whatever is wrong with the file, its reader will meet it and say so.
    if (count > 1) FindParts(table, file, count, parts).IgnoreError();
  }
  return parts;
}

}  // namespace weir
