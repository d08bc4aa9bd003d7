#pragma once

#include <cstdint>
#include <optional>

#include "connectors/kafka/properties.h"

namespace weir {

struct KafkaClientConfig {
  bool produces = false;
  // The table's properties replace these, and not those.
  KafkaSettings defaults;
  KafkaSettings fixed;
  // For a producer: every message goes to this partition, modulo their number.
  std::optional<uint32_t> only_partition;
};

// The settings of one client. librdkafka refuses combinations that Java's client takes, or that arise only from a
// default, so these are reconciled.
KafkaSettings ClientSettings(KafkaSettings given, const KafkaClientConfig& config);

}  // namespace weir
