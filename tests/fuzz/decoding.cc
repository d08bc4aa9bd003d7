#include "tests/fuzz/decoding.h"

#include <numeric>

#include "common/base/scan.h"
#include "common/data/wire.h"
#include "common/format/stream_format.h"
#include "tests/formats/bulk_file.h"

namespace weir {
namespace {

using FormatOptions = std::map<std::string, std::string>;

Type DeclaredType(uint8_t choice, bool with_map) {
  std::vector<Field> fields = {{"id", Type::Int()}, {"name", Type::String()}};
  if ((choice & 1) == 0) return Type::Row(std::move(fields));
  fields.insert(fields.end(), {{"price", Type::Decimal(10, 2)},
                               {"ratio", Type::Double()},
                               {"paid", Type::Boolean()},
                               {"day", Type::Date()},
                               {"at", Type::Timestamp(3)},
                               {"raw", Type::Bytes()},
                               {"tags", Type::Array(Type::BigInt())},
                               {"inner", Type::Row({{"x", Type::Time(0)}, {"y", Type::String()}})}});
  if (with_map) fields.push_back({"counts", Type::Map(Type::String(), Type::Int())});
  return Type::Row(std::move(fields));
}

// Null if the options do not go with the type.
std::shared_ptr<const Format> FormatFor(const Type& type, const FormatOptions& values, bool messages) {
  TableOptions options(values, nullptr);
  std::shared_ptr<const Format> format = MakeFormat(type, options, {.messages = messages});
  return options.Finish().ok() ? format : nullptr;
}

// This touches every byte that the batch points to.
void Use(const Batch& batch, const Type& type) {
  std::string bytes;
  EncodeBatch(batch, bytes);
  WEIR_CHECK(DecodeBatch(bytes, type).ok());
}

// Of the exact size, so that ASan sees a read past the padding.
std::vector<char> Padded(std::string_view bytes) {
  std::vector<char> padded(bytes.size() + kScanPadding);
  std::ranges::copy(bytes, padded.begin());
  return padded;
}

constexpr size_t kBatchRows = 100;
constexpr int kMostBatches = 200;

void DecodeStream(const StreamFormat& format, const Type& type, size_t piece, std::string_view bytes) {
  BatchFiller filler(type);
  const auto decoder = format.MakeDecoder(filler, TimeZone(), "");
  if (!decoder.ok()) return;
  size_t done = 0;
  size_t arrived = std::min(piece, bytes.size());
  for (int turn = 0; turn < kMostBatches; ++turn) {
    const std::vector<char> buffer = Padded(bytes.substr(done, arrived - done));
    DecodeInput input{.next = buffer.data(), .end = buffer.data() + (arrived - done), .last = arrived == bytes.size()};
    if (!(*decoder)->Decode(input, kBatchRows).ok()) return;
    WEIR_CHECK(input.next >= buffer.data() && input.next <= input.end);
    done += input.next - buffer.data();
    const Batch batch = filler.Finish();
    Use(batch, type);
    if (batch.size > 0) continue;
    if (input.last) return;
    arrived = std::min(bytes.size(), arrived * 2);
  }
}

void ReadInBulk(const BulkFormat& format, const Type& type, size_t piece, std::string_view bytes) {
  std::string_view arrived = format.has_footer() ? bytes : bytes.substr(0, piece);
  const auto reader = format.MakeReader({BulkFileOf(arrived), type});
  if (!reader.ok()) return;
  for (int turn = 0; turn < kMostBatches; ++turn) {
    const StatusOr<BulkRows> rows = (*reader)->Read(kBatchRows);
    if (!rows.ok()) return;
    WEIR_CHECK((*reader)->offset() <= arrived.size());
    Use(rows->batch, type);
    if (rows->rest == BulkRows::Rest::kMore) continue;
    if (arrived.size() == bytes.size()) return;
    arrived = bytes.substr(0, arrived.size() * 2);
  }
}

void DecodeFile(const Format& format, const Type& type, size_t piece, std::string_view bytes) {
  if (format.as_bulk() != nullptr) return ReadInBulk(*format.as_bulk(), type, piece, bytes);
  DecodeStream(*format.as_stream(), type, piece, bytes);
}

StatusOr<Type> InferRowType(const Format& format, std::string_view bytes, bool is_whole) {
  if (format.as_bulk() != nullptr) return format.as_bulk()->InferRowType(std::array{BulkFileOf(bytes)});
  const std::vector<char> buffer = Padded(bytes);
  const DecodeInput sample{.next = buffer.data(), .end = buffer.data() + bytes.size(), .last = is_whole};
  return format.as_stream()->InferRowType({&sample, 1});
}

void DecodeMessage(const Format& format, const Type& type, std::string_view bytes) {
  BatchFiller filler(type);
  const auto decoder = format.MakeMessageDecoder(filler, TimeZone());
  if (!decoder.ok() || !(*decoder)->Decode(bytes).ok()) return;
  const Batch batch = filler.Finish();
  Use(batch, type);
  std::vector<uint32_t> rows(batch.size);
  std::iota(rows.begin(), rows.end(), 0);
  EncodedMessages encoded;
  if (const auto encoder = format.MakeMessageEncoder(); encoder.ok())
    (*encoder)->Encode(batch, rows, encoded).IgnoreError();
}

}  // namespace

void DecodeEveryWay(const FormatOptions& options, uint8_t choice, std::string_view bytes) {
  const Type declared = DeclaredType(choice, options.at("format") != "csv");
  const size_t piece = size_t{1} << (choice >> 4);
  if (const auto format = FormatFor(declared, options, true)) DecodeMessage(*format, declared, bytes);
  const auto format = FormatFor(declared, options, false);
  if (!format) return;
  const std::vector<uint32_t> second = {1};
  DecodeFile(*format, (choice & 2) != 0 ? SelectFields(declared, second) : declared, piece, bytes);

  const StatusOr<Type> inferred = InferRowType(*format, bytes, /*is_whole=*/(choice & 4) == 0);
  if (!inferred.ok()) return;
  if (const auto fitted = FormatFor(*inferred, options, false)) DecodeFile(*fitted, *inferred, piece, bytes);
}

}  // namespace weir
