// A table's `properties.*`, which are written for Kafka's Java client, as settings of librdkafka.
#pragma once

#include <map>
#include <string>

#include "common/base/status.h"
#include "common/format/table_options.h"

namespace weir {

// By librdkafka's names.
using KafkaSettings = std::map<std::string, std::string>;

class KafkaProperties {
 public:
  // Reports errors to `options`, and reads no file and no secret.
  explicit KafkaProperties(TableOptions& options);

  // With the secrets and the trust store read. Neither store nor print the result.
  [[nodiscard]] StatusOr<KafkaSettings> Resolve() const;

  // Tells `options` of each property that would weaken `transactional`, and so has no effect.
  void WarnOfOverridden(const KafkaSettings& transactional, TableOptions& options) const;

  // As they may be shown.
  [[nodiscard]] std::string servers() const;
  // Empty if there is none.
  [[nodiscard]] const std::string& group() const { return group_; }
  // Whether each checkpoint's offsets go to the group.
  [[nodiscard]] bool commits_offsets() const { return commits_offsets_; }
  // Where to go on if there is no offset, or it is gone: "none", "earliest" or "latest".
  [[nodiscard]] std::string_view offset_reset() const { return offset_reset_; }

 private:
  void Translate(const std::string& name, std::string value, TableOptions& options);
  void TranslateKeyStore(std::map<std::string, std::string>& given, TableOptions& options);

  KafkaSettings settings_;
  std::string group_;
  bool commits_offsets_ = false;
  std::string_view offset_reset_;
  std::string jaas_;
  std::string trust_store_;
  std::string trust_store_password_;
};

}  // namespace weir
