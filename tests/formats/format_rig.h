// A format for messages, as a connector would use it.
#pragma once

#include <map>
#include <numeric>
#include <optional>
#include <string>
#include <vector>

#include "common/base/scan.h"
#include "common/format/stream_format.h"
#include "tests/formats/bulk_file.h"
#include "tests/support/test_support.h"

namespace weir {

using OptionValues = std::map<std::string, std::string>;
using Messages = std::vector<std::optional<std::string>>;

inline StatusOr<std::shared_ptr<const Format>> FormatOf(const Type& type, const OptionValues& values,
                                                        const FormatUse& use = {.messages = true}) {
  TableOptions options(values, nullptr);
  std::shared_ptr<const Format> format = MakeFormat(type, options, use);
  WEIR_RETURN_IF_ERROR(options.Finish());
  return format;
}

inline std::vector<uint32_t> EveryRow(const Batch& batch) {
  std::vector<uint32_t> rows(batch.size);
  std::iota(rows.begin(), rows.end(), 0);
  return rows;
}

inline Messages EncodeAll(const Format& format, const Batch& batch) {
  EncodedMessages encoded;
  EXPECT_OK(Must(format.MakeMessageEncoder())->Encode(batch, EveryRow(batch), encoded));
  Messages messages;
  for (size_t i = 0; i < encoded.size(); ++i) messages.emplace_back(encoded[i]);
  return messages;
}

struct Decoded {
  Batch batch;
  std::vector<std::string> errors;
  uint64_t bad_rows = 0;
};

inline Decoded DecodeAll(const Format& format, BatchFiller& filler, const Messages& messages) {
  const std::unique_ptr<MessageDecoder> decoder = Must(format.MakeMessageDecoder(filler, TimeZone()));
  Decoded decoded;
  for (std::optional<std::string> message : messages) {
    if (!message) {
      decoder->DecodeNull();
      continue;
    }
    if (const Status status = decoder->Decode(*message); !status.ok()) decoded.errors.emplace_back(Message(status));
    // The decoder may not point into it.
    message->assign(message->size(), '#');
  }
  decoded.bad_rows = decoder->TakeBadRows();
  decoded.batch = filler.Finish();
  return decoded;
}

inline Decoded DecodeAll(const Format& format, const Type& read_type, const Messages& messages) {
  BatchFiller filler(read_type);
  return DecodeAll(format, filler, messages);
}

// Reads `text` as a whole file. `own` is as in DecodeInput.
inline StatusOr<Batch> DecodeFile(const Format& format, BatchFiller& filler, std::string_view text, bool own = false) {
  const auto padded = std::make_shared<std::string>(text);
  padded->append(kScanPadding, '\0');
  filler.Retain(padded);
  WEIR_ASSIGN_OR_RETURN(const std::unique_ptr<Decoder> decoder,
                        format.as_stream()->MakeDecoder(filler, TimeZone(), ""));
  DecodeInput input = {.next = padded->data(), .end = padded->data() + text.size(), .last = true, .own = own};
  WEIR_RETURN_IF_ERROR(decoder->Decode(input, SIZE_MAX));
  return filler.Finish();
}

inline StatusOr<Batch> ReadInBulk(const Format& format, const Type& type, std::string_view file) {
  WEIR_ASSIGN_OR_RETURN(const auto reader, format.as_bulk()->MakeReader({BulkFileOf(file), type}));
  WEIR_ASSIGN_OR_RETURN(const BulkRows rows, reader->Read(SIZE_MAX));
  EXPECT_EQ(rows.rest, BulkRows::Rest::kNone);
  return rows.batch;
}

}  // namespace weir
