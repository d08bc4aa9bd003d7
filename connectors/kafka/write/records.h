// Messages on their way to a topic, and their stored form.
#pragma once

#include <functional>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/bytes.h"
#include "common/base/clock.h"
#include "common/base/status.h"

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

// The size of a batch of this message alone, or a few bytes more.
inline size_t BatchBytesOf(const KafkaRecord& record) {
  constexpr size_t kOverhead = 80;
  return kOverhead + record.key.value_or("").size() + record.value.value_or("").size() + record.headers.size();
}

using TopicNames = std::set<std::string, std::less<>>;

void AddTopicsOf(std::span<const KafkaRecord> records, TopicNames& topics);
// "topic 'a', topic 'b'".
std::string TopicsText(const TopicNames& topics);

struct KafkaHeader {
  std::string_view name;
  std::optional<std::string_view> value;
};

void AppendHeader(const KafkaHeader& header, std::string& out);
KafkaHeader ReadHeader(ByteReader& headers);

// These make a stored format, whose version is that of the transaction which holds it. Results may be joined.
void AppendRecords(std::span<const KafkaRecord> records, std::string& out);
// Calls `use` with a few of the stored records at a time, which point into `stored`.
Status ForEachPart(std::string_view stored, const std::function<Status(std::span<const KafkaRecord>)>& use);

}  // namespace weir
