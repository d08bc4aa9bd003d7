#include "formats/avro/container.h"

#include <algorithm>

#include "common/base/scan.h"
#include "common/base/strings.h"
#include "formats/avro/inference.h"
#include "formats/avro/record_reader.h"
#include "formats/avro/type_mapping.h"
#include "formats/text/row_encoders.h"

namespace weir::avro {
namespace {

constexpr std::string_view kMagic = "Obj\x01";
constexpr size_t kSyncSize = 16;
constexpr uint8_t kStateVersion = 1;

struct Header {
  std::string schema;
  std::string codec = "null";
  // Ends the header and each block.
  std::string sync;
};

using Rest = BulkRows::Rest;

Status Damaged(std::string_view how) { return InvalidArgument("{}\nwrite the file again, or remove it", how); }

// Leaves `input` not ok() if the header goes on past its end.
Header ParseHeader(Input& input) {
  input.Bytes(kMagic.size());
  Header header;
  while (uint64_t count = input.BlockCount()) {
    for (; count > 0 && input.ok(); --count) {
      const std::string_view key = input.Sized();
      const std::string_view value = input.Sized();
      if (key == "avro.schema") header.schema = value;
      if (key == "avro.codec") header.codec = value;
    }
  }
  header.sync = input.Bytes(kSyncSize);
  return header;
}

struct FileStart {
  // Absent if the file ends before its header does.
  std::optional<Header> header;
  size_t size = 0;
};

// The header does not tell its size, so ever more of the file is tried.
StatusOr<FileStart> ReadFileStart(const BulkFile& file) {
  for (size_t wanted = 4 << 10; wanted <= kMaxRecordBytes; wanted *= 4) {
    WEIR_ASSIGN_OR_RETURN(const std::string bytes, file.read(0, wanted));
    if (!kMagic.starts_with(bytes.substr(0, kMagic.size())))
      return InvalidArgument("it is not an Avro file\ncheck the table's 'format' and 'path'");
    Input input(bytes);
    Header header = ParseHeader(input);
    if (input.ok()) return FileStart{std::move(header), bytes.size() - input.rest().size()};
    if (bytes.size() < wanted) return FileStart{std::nullopt, bytes.size()};
  }
  return Damaged("the header is damaged, or larger than the limit of 64 MB");
}

// The offset is that of a block, and the state counts the records that were taken from it.
class ContainerReader final : public BulkReader {
 public:
  ContainerReader(BulkRequest request, SchemaPtr declared, std::optional<Type> inferred)
      : request_(std::move(request)),
        declared_(std::move(declared)),
        inferred_(std::move(inferred)),
        out_(request_.read_type, {}, request_.primary_key),
        offset_(request_.offset) {}

  Status Restore(std::string_view state) {
    ByteReader reader(state);
    const auto version = reader.Fixed<uint8_t>();
    Header header{std::string(reader.Sized()), std::string(reader.Sized()), std::string(reader.Sized())};
    records_before_ = reader.Fixed<uint64_t>();
    taken_ = reader.Fixed<uint64_t>();
    if (!reader.ok() || version != kStateVersion) return DataLoss("the stored position is not one in an Avro file");
    return Begin(std::move(header));
  }

  uint64_t offset() const override { return offset_; }

  std::string state() const override {
    std::string state;
    if (!reader_) return state;
    PutFixed(state, kStateVersion);
    for (const std::string* part : {&header_.schema, &header_.codec, &header_.sync}) PutSized(state, *part);
    PutFixed(state, records_before_);
    PutFixed(state, taken_);
    return state;
  }

  StatusOr<BulkRows> Read(size_t max_rows) override {
    BulkRows rows;
    batch_bytes_ = 0;
    while (rows.rest == Rest::kMore && HasRoom(max_rows, rows.rejected.size())) {
      if (block_) {
        WEIR_RETURN_IF_ERROR(ReadRecords(max_rows, rows.rejected));
      } else {
        WEIR_ASSIGN_OR_RETURN(rows.rest, reader_ ? OpenBlock() : OpenFile());
      }
    }
    rows.batch = out_.Finish();
    return rows;
  }

 private:
  // A rejected record counts as a row, since it may take no bytes in the file and its error takes many.
  [[nodiscard]] bool HasRoom(size_t max_rows, size_t rejected) const {
    return out_.size() + rejected < max_rows && out_.HasRoom(max_rows) && batch_bytes_ < kMaxBytesPerRead;
  }

  StatusOr<Rest> OpenFile() {
    WEIR_ASSIGN_OR_RETURN(FileStart start, ReadFileStart(request_.file));
    if (!start.header) return start.size == 0 ? Rest::kNone : Rest::kCutShort;
    WEIR_RETURN_IF_ERROR(Begin(*std::move(start.header)));
    offset_ = start.size;
    return Rest::kMore;
  }

  Status Begin(Header header) {
    header_ = std::move(header);
    codec_ = FindCodec(header_.codec);
    if (codec_ == nullptr)
      return InvalidArgument("the codec {} is not supported\nwrite the file with another", Quoted(header_.codec));
    const StatusOr<SchemaPtr> schema = Schema::Parse(header_.schema);
    StatusOr<RecordReader> reader = schema.ok() ? RecordReader::Make(*schema, declared_, out_) : schema.status();
    if (!reader.ok()) return Damaged(fmt::format("the file's schema is not valid: {}", Message(reader.status())));
    reader_ = *std::move(reader);
    if (!inferred_) return OkStatus();
    const StatusOr<Type> stored = RowTypeOf(**schema, /*legacy_timestamps=*/true);
    if (!stored.ok())
      return InvalidArgument("{}\nthe columns were inferred from other files", Message(stored.status()));
    return CheckInferredType(out_.root().type(), *inferred_, *stored);
  }

  // A block is its count of records, its size, its bytes, and the file's marker.
  StatusOr<Rest> OpenBlock() {
    constexpr size_t kLongestHead = 20;
    if (offset_ >= request_.end) return Rest::kNone;
    WEIR_ASSIGN_OR_RETURN(const std::string head_bytes, request_.file.read(offset_, kLongestHead));
    if (head_bytes.empty()) return Rest::kNone;
    Input head(head_bytes);
    count_ = head.Long();
    const uint64_t packed_size = head.Long();
    if (!head.ok() && head_bytes.size() < kLongestHead) return Rest::kCutShort;
    if (!head.ok() || packed_size > kMaxRecordBytes - 1024)
      return Damaged("a block is damaged, or larger than the limit of 64 MB");

    const size_t head_size = head_bytes.size() - head.rest().size();
    stored_size_ = head_size + packed_size + kSyncSize;
    WEIR_ASSIGN_OR_RETURN(const std::string stored, request_.file.read(offset_, stored_size_));
    if (stored.size() < stored_size_) return Rest::kCutShort;
    if (std::string_view(stored).substr(head_size + packed_size) != header_.sync)
      return Damaged("a block does not end with the file's marker");
    WEIR_RETURN_IF_ERROR(Unpack(std::string_view(stored).substr(head_size, packed_size)));
    return Rest::kMore;
  }

  Status Unpack(std::string_view packed) {
    if (!codec_->Unpack(packed, unpacked_))
      return Damaged(fmt::format("a block is not valid {} data, or unpacks to over 64 MB", codec_->name));
    auto block = std::make_shared<Buffer>();
    block->Reserve(unpacked_.size() + kScanPadding);
    block->Append(unpacked_);
    std::fill_n(block->data() + block->size(), kScanPadding, '\0');
    records_ = Input(block->view());
    block_ = std::move(block);
    records_.Spend(count_);
    for (uint64_t record = 0; record < taken_ && records_.ok(); ++record) reader_->Skip(records_);
    return records_.ok() ? OkStatus() : Damaged("a block does not hold the records that it counts");
  }

  Status ReadRecords(size_t max_rows, std::vector<RejectedRecord>& rejected) {
    out_.Retain(block_);
    for (; taken_ < count_ && HasRoom(max_rows, rejected.size()); ++taken_) {
      const Input start = records_;
      const size_t row = out_.AddRow();
      if (Status status = reader_->Read(records_, row); !status.ok()) [[unlikely]] {
        out_.Truncate(row);
        WEIR_ASSIGN_OR_RETURN(rejected.emplace_back(), Reject(status, start));
      }
      batch_bytes_ += start.rest().size() - records_.rest().size();
    }
    if (taken_ < count_) return OkStatus();
    if (!records_.rest().empty()) return Damaged("a block holds more than the records that it counts");
    records_before_ += std::exchange(taken_, 0);
    offset_ += stored_size_;
    // So a file of empty blocks ends its batches too.
    batch_bytes_ += kSyncSize;
    block_ = nullptr;
    return OkStatus();
  }

  // A record can be put aside only if its end is known.
  StatusOr<RejectedRecord> Reject(const Status& error, const Input& start) {
    const uint64_t number = records_before_ + taken_ + 1;
    records_ = start;
    if (!reader_->Skip(records_)) return Damaged(fmt::format("record {} is not of the file's schema", number));
    if (!request_.puts_aside)
      return InvalidArgument("record {}: {}, or set 'dead-letter.path' to put bad rows aside", number, Message(error));
    return RejectedRecord{number, error, std::string(start.rest().data(), records_.rest().data())};
  }

  const BulkRequest request_;
  SchemaPtr declared_;
  std::optional<Type> inferred_;
  BatchFiller out_;
  size_t batch_bytes_ = 0;
  // These are known once the header has been read.
  Header header_;
  const Codec* codec_ = nullptr;
  std::optional<RecordReader> reader_;

  std::string unpacked_;
  // The block that is being read, or null. It takes `stored_size_` bytes of the file from `offset_` on.
  std::shared_ptr<const void> block_;
  uint64_t offset_;
  size_t stored_size_ = 0;
  Input records_{{}};
  uint64_t count_ = 0;
  uint64_t taken_ = 0;
  uint64_t records_before_ = 0;
};

class ContainerEncoder final : public Encoder {
 public:
  ContainerEncoder(const Schema& schema, RecordWriter writer, const Codec& codec)
      : writer_(std::move(writer)), codec_(codec), header_(kMagic), sync_(RandomHex(kSyncSize)) {
    WriteLong(2, header_);
    WriteSized("avro.schema", header_);
    WriteSized(schema.text(), header_);
    WriteSized("avro.codec", header_);
    WriteSized(codec.name, header_);
    WriteLong(0, header_);
    header_ += sync_;
  }

  std::string_view header() const override { return header_; }

  StatusOr<size_t> Encode(const Batch& batch, Rows rows, size_t max_bytes, std::string& out) override {
    // As in Java.
    constexpr size_t kBlockBytes = 64'000;
    size_t count = 0;
    while (writer_.Write(batch, rows[count], records_)) {
      ++held_rows_;
      if (records_.size() >= kBlockBytes || out.size() + records_.size() >= max_bytes) WEIR_RETURN_IF_ERROR(Flush(out));
      if (++count == rows.size() || out.size() >= max_bytes) break;
    }
    return writer_.OutcomeOf(count);
  }

  size_t held_bytes() const override { return records_.size(); }

  Status Flush(std::string& out) override {
    if (held_rows_ == 0) return OkStatus();
    std::string packed;
    WEIR_RETURN_IF_ERROR(codec_.Pack(std::exchange(records_, {}), packed));
    WriteLong(std::exchange(held_rows_, 0), out);
    WriteSized(packed, out);
    out += sync_;
    return OkStatus();
  }

 private:
  WholeRowWriter<RecordWriter> writer_;
  const Codec& codec_;
  std::string header_;
  std::string sync_;
  // The next block.
  std::string records_;
  int64_t held_rows_ = 0;
};

}  // namespace

StatusOr<std::unique_ptr<BulkReader>> MakeContainerReader(BulkRequest request, SchemaPtr declared,
                                                          std::optional<Type> inferred) {
  const std::string state = request.state;
  auto reader = std::make_unique<ContainerReader>(std::move(request), std::move(declared), std::move(inferred));
  if (!state.empty()) WEIR_RETURN_IF_ERROR(reader->Restore(state));
  return reader;
}

std::unique_ptr<Encoder> MakeContainerEncoder(const Schema& schema, RecordWriter writer, const Codec& codec) {
  return std::make_unique<ContainerEncoder>(schema, std::move(writer), codec);
}

StatusOr<SchemaPtr> SchemaOfContainer(const BulkFile& file) {
  const StatusOr<FileStart> start = ReadFileStart(file);
  if (!start.ok() && !absl::IsInvalidArgument(start.status())) return start.status();
  if (!start.ok() || !start->header) return InvalidArgument("it does not begin as an Avro file does");
  const StatusOr<SchemaPtr> schema = Schema::Parse(start->header->schema);
  return schema.ok() ? schema : Annotate(schema.status(), "the file's schema is not valid");
}

}  // namespace weir::avro
