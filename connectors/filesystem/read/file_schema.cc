#include "connectors/filesystem/read/file_schema.h"

#include <deque>

#include "common/base/scan.h"
#include "connectors/filesystem/read/byte_stream.h"
#include "connectors/filesystem/read/file_listing.h"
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

}  // namespace

StatusOr<Type> InferFileRowType(const TableSpec& table, TableOptions& options) {
  std::vector<Field> keys;
  keys.reserve(table.partition_keys.size());
  for (const std::string& key : table.partition_keys) keys.push_back({key, Type::String()});
  // Options are read for some row type, so one column stands in.
  std::vector<Field> fields = keys;
  fields.push_back({"", Type::String()});
  TableSpec provisional = table;
  provisional.row_type = Type::Row(fields);
  const std::shared_ptr<const FileTable> files = ReadFileTable(provisional, options);
  WEIR_RETURN_IF_ERROR(options.Finish());

  WEIR_ASSIGN_OR_RETURN(std::vector<FileSplit> listed, ListFiles(*files));
  std::erase_if(listed, [](const FileSplit& file) { return file.stamp.size == 0; });
  if (listed.empty()) return InvalidArgument("'{}' holds no data; declare the columns", files->path);
  listed.resize(std::min(listed.size(), kSampledFiles));
  std::deque<std::string> texts;
  std::vector<DecodeInput> samples;
  for (const FileSplit& file : listed) {
    WEIR_ASSIGN_OR_RETURN(samples.emplace_back(),
                          ReadSample(*files, file.path, kSampledBytes / listed.size(), texts.emplace_back()));
  }
  const StatusOr<Type> stored = files->format->InferRowType(samples);
  if (!stored.ok()) return Annotate(stored.status(), listed[0].path);
  fields.assign(stored->fields().begin(), stored->fields().end());
  std::erase_if(fields, [&](const Field& field) { return std::ranges::count(keys, field.name, &Field::name) > 0; });
  fields.insert(fields.end(), keys.begin(), keys.end());
  return Type::Row(std::move(fields));
}

}  // namespace weir
