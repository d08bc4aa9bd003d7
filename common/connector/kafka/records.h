// Messages on their way to a topic, and their stored form.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/bytes.h"
#include "common/base/clock.h"

namespace weir {

struct KafkaRecord {
  std::string_view topic;
  std::optional<std::string_view> key;
  std::optional<std::string_view> value;
  // 0: when it is sent.
  Millis timestamp = 0;
  // As AppendHeader writes them.
  std::string_view headers;

  friend bool operator==(const KafkaRecord&, const KafkaRecord&) = default;
};

struct KafkaHeader {
  std::string_view name;
  std::optional<std::string_view> value;
};

void AppendHeader(const KafkaHeader& header, std::string& out);
KafkaHeader ReadHeader(ByteReader& headers);

// These make a stored format, whose version is that of the transaction which holds it. Results may be joined.
void AppendRecords(std::span<const KafkaRecord> records, std::string& out);
// Replaces `records` with the next `count` or fewer, which point into the reader's bytes. Pass the same vector again.
void ReadRecords(ByteReader& reader, size_t count, std::vector<KafkaRecord>& records);

}  // namespace weir
