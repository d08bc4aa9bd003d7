#pragma once

#include <span>
#include <string>
#include <utility>
#include <vector>

#include "connectors/kafka/write/producer.h"

namespace weir {

// Finds the messages that their topic would refuse. Once a checkpoint held one, no restore could get past it.
class RecordScreen {
 public:
  // Both must outlive it. If it `deletes_instead`, a message that is set aside leaves one that deletes its key: an
  // update has retracted the row before it, whatever becomes of its own.
  RecordScreen(const KafkaTable& table, KafkaProducer& producer, bool deletes_instead)
      : producer_(producer), keeps_dead_letters_(table.keeps_dead_letters), deletes_instead_(deletes_instead) {}

  // The messages that can be sent, which last until the next call. Any other is an error, or a dead letter.
  StatusOr<std::span<const KafkaRecord>> Pass(std::span<const KafkaRecord> records);
  std::vector<DeadLetter> TakeDeadLetters() { return std::exchange(dead_letters_, {}); }

 private:
  StatusOr<TopicRules> RulesFor(std::string_view topic);

  KafkaProducer& producer_;
  const bool keeps_dead_letters_;
  const bool deletes_instead_;
  std::vector<KafkaRecord> passed_;
  std::vector<DeadLetter> dead_letters_;
};

}  // namespace weir
