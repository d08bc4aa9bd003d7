#include "tests/fuzz/decoding.h"

#include <numeric>

#include "common/base/scan.h"
#include "common/data/wire.h"
#include "common/format/format.h"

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

void DecodeFile(const Format& format, const Type& type, size_t piece, std::string_view bytes) {
  constexpr size_t kBatchRows = 100;
  constexpr int kMostBatches = 200;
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

  const std::vector<char> buffer = Padded(bytes);
  const DecodeInput sample{.next = buffer.data(), .end = buffer.data() + bytes.size(), .last = (choice & 4) == 0};
  const StatusOr<Type> inferred = format->InferRowType({&sample, 1});
  if (!inferred.ok()) return;
  if (const auto fitted = FormatFor(*inferred, options, false)) DecodeFile(*fitted, *inferred, piece, bytes);
}

}  // namespace weir
