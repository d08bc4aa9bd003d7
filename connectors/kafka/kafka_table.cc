#include "connectors/kafka/kafka_table.h"

#include <algorithm>
#include <cctype>

#include "common/base/regex.h"
#include "common/base/strings.h"

namespace weir {
namespace {

std::vector<std::string> SemicolonList(std::string_view text) {
  std::vector<std::string> items;
  for (const std::string_view item : SplitText(text, ';')) {
    if (!TrimSpace(item).empty()) items.emplace_back(TrimSpace(item));
  }
  return items;
}

TopicChoice ReadTopicChoice(TableOptions& options) {
  TopicChoice topics = {.pattern = options.Text("topic-pattern").value_or("")};
  if (!topics.pattern.empty()) {
    if (options.Has("topic")) options.Reject("topic-pattern", "cannot be set together with 'topic'");
    if (const Status compiled = Regex::Compile(topics.pattern).status(); !compiled.ok())
      options.Reject("topic-pattern", fmt::format("is not a regular expression: {}", Message(compiled)));
    return topics;
  }
  topics.names = SemicolonList(options.Required("topic"));
  if (options.Has("topic") && (topics.names.empty() || !std::ranges::all_of(topics.names, IsTopicName)))
    options.Reject("topic", "must be names of up to 249 letters, digits, '.', '_' and '-', with ';' between them");
  return topics;
}

std::vector<uint32_t> KeyColumns(const TableSpec& table, bool upserts, TableOptions& options) {
  const std::vector<std::string> names =
      upserts ? table.primary_key : SemicolonList(options.Text("key.fields").value_or(""));
  std::vector<uint32_t> columns;
  for (const std::string& name : names) {
    const std::optional<size_t> column = table.row_type.FindField(name);
    if (!column) {
      options.Reject("key.fields", fmt::format("names {}, which is no physical column of the table", Quoted(name)));
    } else if (std::ranges::count(columns, *column) > 0) {
      options.Reject("key.fields", fmt::format("names {} twice", Quoted(name)));
    } else {
      columns.push_back(*column);
    }
  }
  return columns;
}

void MakePartFormat(const Type& row_type, const FormatUse& use, MessagePart& part, TableOptions& options) {
  std::vector<Field> fields;
  for (const uint32_t column : part.columns) {
    Field& field = fields.emplace_back(row_type.fields()[column]);
    if (!field.name.starts_with(part.prefix))
      return options.Reject("key.fields-prefix", fmt::format("is not how the key's {} begins", Quoted(field.name)));
    field.name.erase(0, part.prefix.size());
  }
  part.format = MakeFormat(Type::Row(std::move(fields)), options, use);
}

void ReadMessageParts(const TableSpec& spec, KafkaTable& table, TableOptions& options) {
  const auto use = [&](std::string prefix, std::string_view part) {
    const bool one_topic = table.topics.names.size() == 1;
    return FormatUse{std::move(prefix), true, one_topic ? fmt::format("{}-{}", table.topics.names[0], part) : ""};
  };
  table.key.columns = KeyColumns(spec, table.upserts, options);
  table.key.prefix = options.Text("key.fields-prefix").value_or("");
  const bool repeats_key = options.Choice("value.fields-include") == "ALL";
  if (repeats_key && !table.key.prefix.empty())
    options.Reject("key.fields-prefix", "needs 'value.fields-include' = 'EXCEPT_KEY'");
  if (!table.key.columns.empty()) {
    MakePartFormat(spec.row_type, use("key.", "key"), table.key, options);
  } else if (options.Has("key.format")) {
    options.Reject("key.format", "needs 'key.fields' to name the columns of the key");
  }
  if (table.key.format && table.key.format->is_changelog()) options.Reject("key.format", "must not be a change log");

  for (uint32_t column = 0; column < spec.row_type.fields().size(); ++column) {
    if (repeats_key || std::ranges::count(table.key.columns, column) == 0) table.value.columns.push_back(column);
  }
  const bool prefixed = table.upserts || options.Has("value.format");
  if (prefixed && options.Has("format"))
    options.Reject("format", "cannot be set here; 'value.format' names the format");
  MakePartFormat(spec.row_type, use(prefixed ? "value." : "", "value"), table.value, options);
  if (!table.value.format) return;
  if (table.upserts && table.value.format->is_changelog()) options.Reject("value.format", "must not be a change log");
  if (table.change_mode() == ChangeMode::kInsertOnly && !spec.primary_key.empty()) {
    options.Fail(InvalidArgument(
        "a 'kafka' table of inserts cannot keep to a PRIMARY KEY; remove it, or use the connector 'upsert-kafka'"));
  }
}

// "partition:0,offset:42;partition:1,offset:300".
std::map<int32_t, int64_t> ReadSpecificOffsets(const std::string& key, TableOptions& options) {
  const auto number = [](std::string_view text, std::string_view label) {
    text = TrimSpace(text);
    return text.starts_with(label) ? ToInteger(TrimSpace(text.substr(label.size()))).value_or(-1) : -1;
  };
  std::map<int32_t, int64_t> offsets;
  for (const std::string& pair : SemicolonList(options.Required(key))) {
    const std::vector<std::string_view> parts = SplitText(pair, ',');
    const int64_t partition = parts.size() == 2 ? number(parts[0], "partition:") : -1;
    const int64_t offset = parts.size() == 2 ? number(parts[1], "offset:") : -1;
    if (partition < 0 || partition > INT32_MAX || offset < 0 || !offsets.emplace(partition, offset).second)
      options.Reject(key, "must be like 'partition:0,offset:42;partition:1,offset:300'");
  }
  return offsets;
}

// `prefix` is "scan.startup." or "scan.bounded.".
OffsetChoice ReadOffsetChoice(const std::string& prefix, const TopicChoice& topics, TableOptions& options) {
  using Mode = OffsetChoice::Mode;
  const std::string_view mode = options.Choice(prefix + "mode");
  OffsetChoice choice = {.timestamp = options.Integer(prefix + "timestamp-millis").value_or(0)};
  if (mode == "earliest-offset") choice.mode = Mode::kEarliest;
  if (mode == "latest-offset") choice.mode = Mode::kLatest;
  if (mode == "group-offsets") choice.mode = Mode::kGroup;
  if (mode == "timestamp") {
    choice.mode = Mode::kTimestamp;
    options.Required(prefix + "timestamp-millis");
  }
  if (mode == "specific-offsets") {
    choice.mode = Mode::kSpecific;
    choice.offsets = ReadSpecificOffsets(prefix + "specific-offsets", options);
    if (topics.names.size() != 1) options.Reject(prefix + "mode", "needs a table of one 'topic'");
  }
  return choice;
}

void ReadScanOptions(KafkaTable& table, TableOptions& options) {
  // A table of upserts is whole only from its start.
  table.start = table.upserts ? OffsetChoice{OffsetChoice::Mode::kEarliest}
                              : ReadOffsetChoice("scan.startup.", table.topics, options);
  table.stop = ReadOffsetChoice("scan.bounded.", table.topics, options);
  table.discovery_interval = options.Duration("scan.topic-partition-discovery.interval").value();
  table.keeps_dead_letters = options.Has(kDeadLetterPath);
}

void ReadSinkOptions(KafkaTable& table, TableOptions& options) {
  table.exactly_once = options.Choice("sink.delivery-guarantee") == "exactly-once";
  table.transactional_id_prefix = options.Text("sink.transactional-id-prefix").value();
  table.partitioner = options.Choice("sink.partitioner");
  if (table.upserts && table.partitioner == "fixed")
    options.Reject("sink.partitioner", "would let the changes of a key go to different partitions");
  table.on_missing_marker = options.Choice("sink.on-missing-marker");
}

}  // namespace

bool IsTopicName(std::string_view name) {
  constexpr size_t kLongestName = 249;
  const auto fits = [](unsigned char c) { return std::isalnum(c) != 0 || c == '.' || c == '_' || c == '-'; };
  return !name.empty() && name.size() <= kLongestName && name != "." && name != ".." && std::ranges::all_of(name, fits);
}

StatusOr<std::vector<std::string>> TopicChoice::Filter(std::vector<std::string> topics) const {
  if (pattern.empty()) {
    std::erase_if(topics, [&](const std::string& topic) { return std::ranges::count(names, topic) == 0; });
    return topics;
  }
  WEIR_ASSIGN_OR_RETURN(Regex whole, Regex::Compile(fmt::format("\\A(?:{})\\z", pattern)));
  std::vector<std::string> chosen;
  for (std::string& topic : topics) {
    if (topic == "__consumer_offsets" || topic == "__transaction_state") continue;
    WEIR_ASSIGN_OR_RETURN(const bool matches, whole.Find(topic));
    if (matches) chosen.push_back(std::move(topic));
  }
  return chosen;
}

KafkaTable::KafkaTable(const TableSpec& table, TableOptions& options)
    : row_type(table.row_type),
      primary_key(table.primary_key),
      upserts(table.Option("connector") == "upsert-kafka"),
      properties(options),
      topics(ReadTopicChoice(options)) {
  if (upserts && table.primary_key.empty())
    options.Fail(InvalidArgument("'upsert-kafka' needs a PRIMARY KEY, whose columns make the key of each message"));
  if (!table.partition_keys.empty())
    options.Fail(InvalidArgument("a Kafka table cannot be PARTITIONED BY; 'key.fields' chooses a message's partition"));
  if (table.options.contains("sink.semantic") && table.options.contains("sink.delivery-guarantee"))
    options.Reject("sink.semantic", "cannot be set together with 'sink.delivery-guarantee', which replaces it");
  ReadMessageParts(table, *this, options);
  ReadScanOptions(*this, options);
  ReadSinkOptions(*this, options);
}

ChangeMode KafkaTable::change_mode() const {
  if (upserts) return ChangeMode::kUpsert;
  return value.format->is_changelog() ? ChangeMode::kRetract : ChangeMode::kInsertOnly;
}

}  // namespace weir
