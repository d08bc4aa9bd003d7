#include "connectors/kafka/write/record_screen.h"

#include <algorithm>
#include <optional>

namespace weir {
namespace {

struct Objection {
  std::string cause;
  std::string_view cure;
};

std::optional<Objection> ObjectionTo(const KafkaRecord& record, const TopicRules& rules, size_t producer_bytes,
                                     Millis now) {
  if (const size_t size = BatchBytesOf(record); size > std::min(rules.max_bytes, producer_bytes)) {
    const bool by_topic = size <= producer_bytes;
    return Objection{
        fmt::format("it takes {} bytes, and the limit is {}", size, by_topic ? rules.max_bytes : producer_bytes),
        by_topic ? "raise the topic's max.message.bytes"
                 : "raise 'properties.max.request.size' and the topic's max.message.bytes"};
  }
  if (rules.compacted && !record.key)
    return Objection{"it has no key, and the topic is compacted", "give each row a key with 'key.fields'"};
  if (record.timestamp == 0) return std::nullopt;
  const Millis ahead = record.timestamp - now;
  if (ahead <= rules.most_ahead && -ahead <= rules.most_behind) return std::nullopt;
  return Objection{fmt::format("its timestamp, {}, is more than {} ms {} the clock", record.timestamp,
                               ahead > 0 ? rules.most_ahead : rules.most_behind, ahead > 0 ? "ahead of" : "behind"),
                   ahead > 0 ? "raise the topic's message.timestamp.after.max.ms"
                             : "raise the topic's message.timestamp.before.max.ms"};
}

DeadLetter LetterOf(const KafkaRecord& record, std::string reason) {
  DeadLetter letter = {.reason = std::move(reason), .raw = std::string(record.value.value_or(""))};
  letter.message = {.topic = std::string(record.topic)};
  if (record.key) letter.message->key = *record.key;
  return letter;
}

}  // namespace

// Where only the broker can tell, it decides, unless the message can be put aside.
StatusOr<TopicRules> RecordScreen::RulesFor(std::string_view topic) {
  constexpr Millis kAheadByDefault = 3'600'000;
  WEIR_ASSIGN_OR_RETURN(TopicRules rules, producer_.RulesOf(topic));
  if (keeps_dead_letters_ && !rules.known) rules.most_ahead = kAheadByDefault;
  if (!keeps_dead_letters_ && producer_.compresses()) rules.max_bytes = SIZE_MAX;
  return rules;
}

StatusOr<std::span<const KafkaRecord>> RecordScreen::Pass(std::span<const KafkaRecord> records) {
  const Millis now = WallMillis();
  const size_t producer_bytes = producer_.max_message_bytes();
  std::string_view topic;
  TopicRules rules;
  // Those before this one are in `passed_`, or are refused.
  const KafkaRecord* unsorted = records.data();
  passed_.clear();
  for (const KafkaRecord& record : records) {
    if (!SameBytes(std::exchange(topic, record.topic), record.topic)) {
      WEIR_ASSIGN_OR_RETURN(rules, RulesFor(topic));
    }
    std::optional<Objection> objection = ObjectionTo(record, rules, producer_bytes, now);
    if (!objection) [[likely]]
      continue;
    if (!keeps_dead_letters_) {
      return InvalidArgument("topic '{}' cannot take a message: {}; {}, or set '{}' to put such rows aside", topic,
                             objection->cause, objection->cure, kDeadLetterPath);
    }
    dead_letters_.push_back(LetterOf(record, std::move(objection->cause)));
    passed_.insert(passed_.end(), unsorted, &record);
    unsorted = &record + 1;
    const KafkaRecord deletion = {.topic = topic, .key = record.key};
    if (deletes_instead_ && !ObjectionTo(deletion, rules, producer_bytes, now)) passed_.push_back(deletion);
  }
  if (unsorted == records.data()) return records;
  passed_.insert(passed_.end(), unsorted, records.data() + records.size());
  return passed_;
}

}  // namespace weir
