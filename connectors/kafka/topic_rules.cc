#include "connectors/kafka/topic_rules.h"

#include <algorithm>

#include "common/base/strings.h"

namespace weir {

TopicRules TopicRules::From(const std::map<std::string, std::string>& settings) {
  const auto text = [&](const std::string& name) { return settings.contains(name) ? settings.at(name) : ""; };
  const auto limit = [&](const std::string& name) { return ToInteger(text(name)).value_or(INT64_MAX); };
  TopicRules rules = {.known = true,
                      .max_bytes = static_cast<size_t>(limit("max.message.bytes")),
                      .compacted = text("cleanup.policy").find("compact") != std::string::npos};
  if (text("message.timestamp.type") == "LogAppendTime") return rules;
  // Until Kafka 3.6, one setting served both directions.
  const Millis either_way = limit("message.timestamp.difference.max.ms");
  rules.most_ahead = std::min(either_way, limit("message.timestamp.after.max.ms"));
  rules.most_behind = std::min(either_way, limit("message.timestamp.before.max.ms"));
  return rules;
}

}  // namespace weir
