
#include "connectors/kafka/kafka.h"
#include "connectors/kafka/read/partition_enumerator.h"
#include "connectors/kafka/read/partition_history.h"
#include "connectors/kafka/read/partition_reader.h"
#include "connectors/kafka/read/record_decoder.h"

namespace weir {
namespace {

class KafkaSource final : public Source {
 public:
  explicit KafkaSource(std::shared_ptr<const KafkaTable> table)
      : Source({.change_mode = table->change_mode(),
                .bounded = table->stop.mode != OffsetChoice::Mode::kNone,
                .origin = "the search for new partitions",
                .metadata = ReadableKafkaMetadata(*table),
                .tells_lag = true,
                .most_open_splits = SIZE_MAX}),
        table_(std::move(table)) {}

  std::unique_ptr<Enumerator> MakeEnumerator(const EnumerationRequest& /*request*/) const override {
    return MakePartitionEnumerator(table_);
  }
  std::unique_ptr<Reader> MakeReader(const ReadRequest& request) const override {
    return MakeKafkaReader(table_, request, /*replays=*/false);
  }
  const History* history() const override { return history_.get(); }

 private:
  const std::shared_ptr<const KafkaTable> table_;
  const std::unique_ptr<History> history_ = MakePartitionHistory(table_, traits());
};

}  // namespace

std::unique_ptr<Source> MakeKafkaSource(const TableSpec& table, TableOptions& options) {
  auto kafka = std::make_shared<const KafkaTable>(table, options);
  for (const auto& [option, choice] :
       {std::pair("scan.startup.mode", &kafka->start), {"scan.bounded.mode", &kafka->stop}}) {
    if (choice->mode != OffsetChoice::Mode::kGroup || !kafka->properties.group().empty()) continue;
    options.Fail(
        InvalidArgument("'{}' is 'group-offsets'{}, which needs 'properties.group.id'; set it, or choose a "
                        "mode such as 'earliest-offset' or 'latest-offset'",
                        option, options.Has(option) ? "" : " by default"));
  }
  if (!options.status().ok()) return nullptr;
  return std::make_unique<KafkaSource>(std::move(kafka));
}

}  // namespace weir
