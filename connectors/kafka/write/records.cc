#include "connectors/kafka/write/records.h"

#include <utility>

namespace weir {
namespace {

// A record begins with these flags, which say what follows. Without a topic, it has that of the record before.
enum RecordFlag : uint8_t { kHasTopic = 1, kHasKey = 2, kHasValue = 4, kHasTimestamp = 8, kHasHeaders = 16 };

// Replaces `records`, which holds those before, with the next `count` or fewer.
void ReadRecords(ByteReader& reader, size_t count, std::vector<KafkaRecord>& records) {
  std::string_view topic = records.empty() ? "" : records.back().topic;
  records.clear();
  while (records.size() < count && !reader.rest().empty()) {
    const auto flags = reader.Fixed<uint8_t>();
    if ((flags & kHasTopic) != 0) topic = reader.Sized();
    KafkaRecord& record = records.emplace_back(KafkaRecord{topic});
    if ((flags & kHasKey) != 0) record.key = reader.Sized();
    if ((flags & kHasValue) != 0) record.value = reader.Sized();
    if ((flags & kHasTimestamp) != 0) record.timestamp = reader.Fixed<Millis>();
    if ((flags & kHasHeaders) != 0) record.headers = reader.Sized();
  }
}

}  // namespace

void AddTopicsOf(std::span<const KafkaRecord> records, TopicNames& topics) {
  std::string_view last;
  for (const KafkaRecord& record : records) {
    if (!SameBytes(std::exchange(last, record.topic), record.topic) && !topics.contains(last)) topics.emplace(last);
  }
}

std::string TopicsText(const TopicNames& topics) {
  std::string text;
  for (const std::string& topic : topics) text += fmt::format("{}topic '{}'", text.empty() ? "" : ", ", topic);
  return text;
}

void AppendHeader(const KafkaHeader& header, std::string& out) {
  PutSized(out, header.name);
  out += header.value ? '\1' : '\0';
  if (header.value) PutSized(out, *header.value);
}

KafkaHeader ReadHeader(ByteReader& headers) {
  KafkaHeader header = {headers.Sized()};
  if (headers.Fixed<uint8_t>() != 0) header.value = headers.Sized();
  return header;
}

void AppendRecords(std::span<const KafkaRecord> records, std::string& out) {
  std::string_view topic;
  for (const KafkaRecord& record : records) {
    const bool names_topic = !SameBytes(std::exchange(topic, record.topic), record.topic);
    out +=
        static_cast<char>((names_topic ? kHasTopic : 0) | (record.key ? kHasKey : 0) | (record.value ? kHasValue : 0) |
                          (record.timestamp != 0 ? kHasTimestamp : 0) | (record.headers.empty() ? 0 : kHasHeaders));
    if (names_topic) PutSized(out, record.topic);
    if (record.key) PutSized(out, *record.key);
    if (record.value) PutSized(out, *record.value);
    if (record.timestamp != 0) PutFixed(out, record.timestamp);
    if (!record.headers.empty()) PutSized(out, record.headers);
  }
}

Status ForEachPart(std::string_view stored, const std::function<Status(std::span<const KafkaRecord>)>& use) {
  constexpr size_t kRecordsInPart = 256;
  std::vector<KafkaRecord> part;
  for (ByteReader reader(stored); !reader.rest().empty();) {
    ReadRecords(reader, kRecordsInPart, part);
    if (!reader.ok()) return DataLoss("the stored messages of a Kafka transaction are cut short");
    WEIR_RETURN_IF_ERROR(use(part));
  }
  return OkStatus();
}

}  // namespace weir
