// What the options of a `kafka` or `upsert-kafka` table say, for reading and writing alike.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "common/connector/table.h"
#include "common/format/format.h"
#include "connectors/kafka/properties.h"

namespace weir {

// The topics that `topic` lists, or that `topic-pattern` matches.
struct TopicChoice {
  std::vector<std::string> names;
  std::string pattern;

  // Those of `topics` that are chosen.
  [[nodiscard]] StatusOr<std::vector<std::string>> Filter(std::vector<std::string> topics) const;
};

// A message's key or its value.
struct MessagePart {
  // Null if there is no key.
  std::shared_ptr<const Format> format;
  // The table's columns that are in it, in the format's order, and what its format leaves off their names.
  std::vector<uint32_t> columns;
  std::string prefix;
};

// Where a read starts or ends.
struct OffsetChoice {
  enum class Mode : uint8_t { kNone, kEarliest, kLatest, kGroup, kTimestamp, kSpecific };

  Mode mode = Mode::kNone;
  Millis timestamp = 0;
  // By partition.
  std::map<int32_t, int64_t> offsets;
};

struct KafkaTable {
  // Reports errors to `options`.
  KafkaTable(const TableSpec& table, TableOptions& options);

  [[nodiscard]] ChangeMode change_mode() const;

  Type row_type;
  std::vector<std::string> primary_key;
  bool upserts = false;
  KafkaProperties properties;
  TopicChoice topics;
  MessagePart key;
  MessagePart value;

  OffsetChoice start;
  OffsetChoice stop;
  // 0: only once for each attempt.
  Millis discovery_interval = 0;
  bool keeps_dead_letters = false;

  bool exactly_once = false;
  std::string transactional_id_prefix;
  // "default", "fixed" or "round-robin".
  std::string_view partitioner;
  // "fail", "resend" or "skip".
  std::string_view on_missing_marker;
};

// By Kafka's rule for names.
bool IsTopicName(std::string_view name);

}  // namespace weir
