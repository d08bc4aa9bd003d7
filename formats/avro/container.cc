#include "formats/avro/container.h"

#include "common/base/scan.h"
#include "common/base/strings.h"
#include "formats/avro/inference.h"
#include "formats/avro/record_reader.h"
#include "formats/avro/type_mapping.h"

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

// Leaves `input` not ok() if the header goes on past its end.
StatusOr<Header> ReadHeader(Input& input) {
  if (!kMagic.starts_with(input.rest().substr(0, kMagic.size())))
    return InvalidArgument("it is not an Avro file\ncheck the table's 'format' and 'path'");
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

Status Damaged(std::string_view how) { return InvalidArgument("{}\nwrite the file again, or remove it", how); }

// A block stays in the input until all its records are read, so a position is a block and a count of records.
class ContainerDecoder final : public Decoder {
 public:
  ContainerDecoder(BatchFiller& out, SchemaPtr declared, std::optional<Type> inferred)
      : out_(out), declared_(std::move(declared)), inferred_(std::move(inferred)) {}

  Status Restore(std::string_view state) {
    ByteReader reader(state);
    const auto version = reader.Fixed<uint8_t>();
    Header header{std::string(reader.Sized()), std::string(reader.Sized()), std::string(reader.Sized())};
    records_before_ = reader.Fixed<uint64_t>();
    taken_ = reader.Fixed<uint64_t>();
    if (!reader.ok() || version != kStateVersion) return DataLoss("the stored position is not one in an Avro file");
    return Begin(std::move(header));
  }

  std::string state() const override {
    std::string state;
    if (!reader_) return state;
    PutFixed(state, kStateVersion);
    for (const std::string* part : {&header_.schema, &header_.codec, &header_.sync}) PutSized(state, *part);
    PutFixed(state, records_before_);
    PutFixed(state, taken_);
    return state;
  }

  Status Decode(DecodeInput& input, size_t max_rows) override {
    while (HasRoom(input, max_rows) && input.next != input.end) {
      if (!block_) {
        Input bytes({input.next, input.end});
        WEIR_RETURN_IF_ERROR(reader_ ? OpenBlock(bytes) : OpenFile(bytes));
        if (!bytes.ok()) return input.last ? Damaged("the file is cut short") : OkStatus();
        stored_size_ = bytes.rest().data() - input.next;
      }
      if (block_) WEIR_RETURN_IF_ERROR(ReadRecords(input, max_rows));
      if (!block_) input.next += stored_size_;
    }
    return OkStatus();
  }

 private:
  [[nodiscard]] bool HasRoom(const DecodeInput& input, size_t max_rows) const {
    return out_.size() < max_rows && !input.unpacked_enough();
  }

  Status OpenFile(Input& bytes) {
    WEIR_ASSIGN_OR_RETURN(Header header, ReadHeader(bytes));
    return bytes.ok() ? Begin(std::move(header)) : OkStatus();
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

  Status OpenBlock(Input& bytes) {
    count_ = bytes.Long();
    const uint64_t size = bytes.Long();
    if (size > kMaxRecordBytes - 1024) return Damaged("a block is damaged, or larger than the limit of 64 MB");
    const std::string_view packed = bytes.Bytes(size);
    const std::string_view sync = bytes.Bytes(kSyncSize);
    if (!bytes.ok()) return OkStatus();
    if (sync != header_.sync) return Damaged("a block does not end with the file's marker");
    if (!codec_->unpack(packed, unpacked_))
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

  Status ReadRecords(DecodeInput& input, size_t max_rows) {
    out_.Retain(block_);
    for (; taken_ < count_ && HasRoom(input, max_rows); ++taken_) {
      const Input start = records_;
      const size_t row = out_.AddRow();
      if (Status status = reader_->Read(records_, row); !status.ok()) [[unlikely]] {
        out_.Truncate(row);
        WEIR_RETURN_IF_ERROR(Reject(status, start, input));
      }
      input.unpacked_bytes += start.rest().size() - records_.rest().size();
    }
    if (taken_ < count_) return OkStatus();
    if (!records_.rest().empty()) return Damaged("a block holds more than the records that it counts");
    records_before_ += std::exchange(taken_, 0);
    block_ = nullptr;
    return OkStatus();
  }

  // A record can be put aside only if its end is known.
  Status Reject(const Status& error, const Input& start, DecodeInput& input) {
    const uint64_t number = records_before_ + taken_ + 1;
    records_ = start;
    if (!reader_->Skip(records_)) return Damaged(fmt::format("record {} is not of the file's schema", number));
    if (input.rejected == nullptr)
      return InvalidArgument("record {}: {}, or set 'dead-letter.path' to put bad rows aside", number, Message(error));
    input.rejected->push_back(
        {.error = error, .number = number, .unpacked = std::string(start.rest().data(), records_.rest().data())});
    ++input.bad_rows;
    return OkStatus();
  }

  BatchFiller& out_;
  SchemaPtr declared_;
  std::optional<Type> inferred_;
  // These are known once the header has been read.
  Header header_;
  const Codec* codec_ = nullptr;
  std::optional<RecordReader> reader_;

  std::string unpacked_;
  // The block that is being read, or null. It takes `stored_size_` bytes of the input.
  std::shared_ptr<const void> block_;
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
    do {
      const size_t first = count;
      const size_t room = std::min(kBlockBytes, max_bytes - std::min(max_bytes, out.size()));
      records_.clear();
      do {
        writer_.Write(batch, rows[count++], records_);
      } while (count < rows.size() && records_.size() < room);
      WEIR_RETURN_IF_ERROR(writer_.status());
      if (!codec_.pack(records_, packed_)) return Unavailable("there is no memory to compress a block");
      WriteLong(static_cast<int64_t>(count - first), out);
      WriteSized(packed_, out);
      out += sync_;
    } while (count < rows.size() && out.size() < max_bytes);
    return count;
  }

 private:
  RecordWriter writer_;
  const Codec& codec_;
  std::string header_;
  std::string sync_;
  std::string records_;
  std::string packed_;
};

}  // namespace

StatusOr<std::unique_ptr<Decoder>> MakeContainerDecoder(BatchFiller& out, SchemaPtr declared,
                                                        std::optional<Type> inferred, std::string_view state) {
  auto decoder = std::make_unique<ContainerDecoder>(out, std::move(declared), std::move(inferred));
  if (!state.empty()) WEIR_RETURN_IF_ERROR(decoder->Restore(state));
  return decoder;
}

std::unique_ptr<Encoder> MakeContainerEncoder(const Schema& schema, RecordWriter writer, const Codec& codec) {
  return std::make_unique<ContainerEncoder>(schema, std::move(writer), codec);
}

StatusOr<SchemaPtr> SchemaOfContainer(std::string_view start) {
  Input input(start);
  const StatusOr<Header> header = ReadHeader(input);
  if (!header.ok() || !input.ok()) return InvalidArgument("it does not begin as an Avro file does");
  const StatusOr<SchemaPtr> schema = Schema::Parse(header->schema);
  return schema.ok() ? schema : Annotate(schema.status(), "the file's schema is not valid");
}

}  // namespace weir::avro
