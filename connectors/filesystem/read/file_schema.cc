#include "connectors/filesystem/read/file_schema.h"

#include <deque>
#include <functional>

#include "common/base/scan.h"
#include "common/format/bulk_format.h"
#include "common/format/stream_format.h"
#include "common/storage/session_files.h"
#include "connectors/filesystem/read/byte_stream.h"
#include "connectors/filesystem/read/file_listing.h"
#include "connectors/filesystem/read/file_window.h"
#include "connectors/filesystem/write/staging_area.h"

namespace weir {
namespace {

constexpr size_t kSampledFiles = 16;
constexpr size_t kSampledBytes = 8 << 20;

// Reads about `most` bytes into `bytes`, which the result points into.
StatusOr<DecodeInput> ReadSample(const FileTable& table, const std::string& path, size_t most, std::string& bytes) {
  WEIR_ASSIGN_OR_RETURN(const std::shared_ptr<ReadableFile> file, table.files->OpenForRead(path));
  WEIR_ASSIGN_OR_RETURN(const std::unique_ptr<ByteStream> stream, OpenByteStream(file, path, table.format->charset()));
  std::string block(64 << 10, '\0');
  bool last = false;
  while (!last && bytes.size() < most) {
    const StatusOr<size_t> count = stream->Read(block);
    if (!count.ok()) return Annotate(count.status(), path);
    bytes.append(block, 0, *count);
    last = *count == 0;
  }
  const size_t size = bytes.size();
  bytes.append(kScanPadding, '\0');
  return DecodeInput{.next = bytes.data(), .end = bytes.data() + size, .last = last, .own = IsOwnFileName(path)};
}

StatusOr<Type> InferFromSamples(const FileTable& table, std::span<const FileSplit> files) {
  std::deque<std::string> texts;
  std::vector<DecodeInput> samples;
  for (const FileSplit& file : files) {
    WEIR_ASSIGN_OR_RETURN(samples.emplace_back(),
                          ReadSample(table, file.path, kSampledBytes / files.size(), texts.emplace_back()));
  }
  const StatusOr<Type> type = table.format->as_stream()->InferRowType(samples);
  return type.ok() ? type : Annotate(type.status(), files[0].path);
}

// Unpacks the file from its start, if it is packed.
StatusOr<std::string> ReadUnpacked(const std::shared_ptr<ReadableFile>& file, const std::string& path, uint64_t offset,
                                   size_t size) {
  WEIR_ASSIGN_OR_RETURN(std::unique_ptr<ByteStream> stream, OpenByteStream(file, path, std::nullopt));
  WEIR_RETURN_IF_ERROR(stream->Skip(offset).status());
  FileWindow window(std::move(stream), ContentHasher(offset), /*limit=*/UINT64_MAX, /*growing=*/false);
  return window.Peek(size);
}

StatusOr<Type> InferInBulk(const FileTable& table, std::span<const FileSplit> files) {
  std::vector<BulkFile> opened;
  for (const FileSplit& listed : files) {
    WEIR_ASSIGN_OR_RETURN(const std::shared_ptr<ReadableFile> file, table.files->OpenForRead(listed.path));
    opened.push_back({std::bind_front(ReadUnpacked, file, listed.path), listed.stamp.size});
  }
  const StatusOr<Type> type = table.format->as_bulk()->InferRowType(opened);
  return type.ok() ? type : Annotate(type.status(), files[0].path);
}

}  // namespace

StatusOr<Type> InferFileRowType(const TableSpec& table, TableOptions& options, const Options& session) {
  std::vector<Field> keys;
  keys.reserve(table.partition_keys.size());
  for (const std::string& key : table.partition_keys) keys.push_back({key, Type::String()});
  // Options are read for some row type, so one column stands in.
  std::vector<Field> fields = keys;
  fields.push_back({"", Type::String()});
  TableSpec provisional = table;
  provisional.row_type = Type::Row(fields);
  FileTable files = *ReadFileTable(provisional, options);
  WEIR_RETURN_IF_ERROR(options.Finish());
  WEIR_ASSIGN_OR_RETURN(const std::shared_ptr<FileSystem> storage, SessionFilesFor(files.path, session));
  files.files = storage.get();

  WEIR_ASSIGN_OR_RETURN(std::vector<FileSplit> listed, ListFiles(files));
  std::erase_if(listed, [](const FileSplit& file) { return file.stamp.size == 0; });
  if (listed.empty()) return InvalidArgument("'{}' holds no data; declare the columns", files.path);
  listed.resize(std::min(listed.size(), kSampledFiles));
  const bool is_bulk = files.format->as_bulk() != nullptr;
  WEIR_ASSIGN_OR_RETURN(const Type stored, is_bulk ? InferInBulk(files, listed) : InferFromSamples(files, listed));
  fields.assign(stored.fields().begin(), stored.fields().end());
  std::erase_if(fields, [&](const Field& field) { return std::ranges::count(keys, field.name, &Field::name) > 0; });
  fields.insert(fields.end(), keys.begin(), keys.end());
  return Type::Row(std::move(fields));
}

}  // namespace weir
