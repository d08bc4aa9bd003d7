
#include "connectors/kafka/kafka.h"
#include "connectors/kafka/read/partition_enumerator.h"
#include "connectors/kafka/read/partition_reader.h"
#include "connectors/kafka/read/record_decoder.h"

namespace weir {
namespace {

class KafkaReader final : public Reader {
 public:
  KafkaReader(std::shared_ptr<const KafkaTable> table, ReadRequest request)
      : table_(std::move(table)), request_(std::move(request)) {}

  StatusOr<std::unique_ptr<SplitReader>> Open(const Split& split) override {
    if (!consumer_) {
      WEIR_ASSIGN_OR_RETURN(consumer_, KafkaConsumer::Make(table_));
    }
    WEIR_ASSIGN_OR_RETURN(PartitionSplit partition, PartitionSplit::FromSplit(split));
    return OpenPartitionReader(*consumer_, std::move(partition), request_);
  }

  void Acknowledge(std::span<const Split> splits) override {
    if (!consumer_ || !table_->properties.commits_offsets()) return;
    PartitionOffsets offsets;
    for (const Split& split : splits) {
      const StatusOr<PartitionSplit> partition = PartitionSplit::FromSplit(split);
      if (partition.ok()) offsets[partition->place] = partition->next;
    }
    if (!offsets.empty()) consumer_->Commit(offsets);
  }

 private:
  const std::shared_ptr<const KafkaTable> table_;
  const ReadRequest request_;
  // Null while the subtask has had no partition.
  std::unique_ptr<KafkaConsumer> consumer_;
};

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
    return std::make_unique<KafkaReader>(table_, request);
  }

 private:
  const std::shared_ptr<const KafkaTable> table_;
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
