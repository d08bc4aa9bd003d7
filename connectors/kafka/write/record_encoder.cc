#include "connectors/kafka/write/record_encoder.h"

#include <numeric>

#include "common/base/strings.h"

namespace weir {

std::vector<Field> WritableKafkaMetadata() {
  return {{"topic", Type::String()},
          {"timestamp", Type::TimestampLtz(3)},
          {"headers", Type::Map(Type::String(), Type::Bytes())}};
}

StatusOr<std::unique_ptr<RecordEncoder>> RecordEncoder::Make(const KafkaTable& table, std::span<const Field> metadata) {
  std::unique_ptr<RecordEncoder> made(new RecordEncoder(table));
  WEIR_RETURN_IF_ERROR(made->MakeEncoders());
  size_t column = table.row_type.fields().size();
  for (const Field& field : metadata) {
    if (field.name == "topic") made->topic_column_ = column;
    if (field.name == "timestamp") made->timestamp_column_ = column;
    if (field.name == "headers") made->headers_column_ = column;
    ++column;
  }
  if (made->topic_column_ || table.topics.names.size() == 1) return made;
  return InvalidArgument("a table of several topics needs a column `topic` STRING METADATA to say where a row goes");
}

Status RecordEncoder::MakeEncoders() {
  WEIR_ASSIGN_OR_RETURN(value_encoder_, table_.value.format->MakeMessageEncoder());
  if (table_.key.format) {
    WEIR_ASSIGN_OR_RETURN(key_encoder_, table_.key.format->MakeMessageEncoder());
  }
  return OkStatus();
}

StatusOr<std::span<const KafkaRecord>> RecordEncoder::Encode(const Batch& batch) {
  records_.assign(batch.size, {table_.topics.names.size() == 1 ? std::string_view(table_.topics.names[0]) : ""});
  if (Status encoded = AddKeysAndValues(batch); !encoded.ok()) {
    WEIR_RETURN_IF_ERROR(MakeEncoders());
    return encoded;
  }
  if (topic_column_) WEIR_RETURN_IF_ERROR(AddTopics(batch.column(*topic_column_)));
  if (timestamp_column_) WEIR_RETURN_IF_ERROR(AddTimestamps(batch.column(*timestamp_column_)));
  if (headers_column_) WEIR_RETURN_IF_ERROR(AddHeaders(batch.column(*headers_column_)));
  return records_;
}

Status RecordEncoder::AddKeysAndValues(const Batch& batch) {
  rows_.resize(batch.size);
  std::iota(rows_.begin(), rows_.end(), 0);
  if (key_encoder_) {
    keys_.Clear();
    WEIR_RETURN_IF_ERROR(key_encoder_->Encode(batch.Select(table_.key.columns), rows_, keys_));
    for (const uint32_t row : rows_) records_[row].key = keys_[row];
  }
  // A delete is a message without a value.
  if (table_.upserts) std::erase_if(rows_, [&](uint32_t row) { return IsRetraction(batch.change(row)); });
  values_.Clear();
  if (!rows_.empty()) WEIR_RETURN_IF_ERROR(value_encoder_->Encode(batch.Select(table_.value.columns), rows_, values_));
  for (size_t i = 0; i < rows_.size(); ++i) records_[rows_[i]].value = values_[i];
  return OkStatus();
}

Status RecordEncoder::AddTopics(const Column& topics) {
  for (size_t row = 0; row < records_.size(); ++row) {
    if (topics.IsNull(row)) {
      if (!records_[row].topic.empty()) continue;
      return InvalidArgument("the metadata 'topic' of a row is NULL, and the table has several topics");
    }
    const std::string_view topic = records_[row].topic = topics.at<std::string_view>(row);
    if (checked_topics_.contains(topic)) continue;
    if (!IsTopicName(topic)) return InvalidArgument("a row is for {}, which no topic can be called", Quoted(topic));
    WEIR_ASSIGN_OR_RETURN(const std::vector<std::string> chosen, table_.topics.Filter({std::string(topic)}));
    if (chosen.empty()) {
      return InvalidArgument("a row is for topic {}, which the table's '{}' does not allow", Quoted(topic),
                             table_.topics.pattern.empty() ? "topic" : "topic-pattern");
    }
    checked_topics_.emplace(topic);
  }
  return OkStatus();
}

Status RecordEncoder::AddTimestamps(const Column& times) {
  for (size_t row = 0; row < records_.size(); ++row) {
    if (times.IsNull(row)) continue;
    if (times.at<int64_t>(row) < 0) return InvalidArgument("the metadata 'timestamp' of a row is before 1970");
    // librdkafka takes 0 for now.
    records_[row].timestamp = std::max<Millis>(times.at<int64_t>(row) / 1000, 1);
  }
  return OkStatus();
}

Status RecordEncoder::AddHeaders(const Column& maps) {
  const Column& names = maps.child(0);
  const Column& values = maps.child(1);
  headers_.Clear();
  for (size_t row = 0; row < records_.size(); ++row) {
    const Range range = maps.IsNull(row) ? Range() : maps.at<Range>(row);
    for (uint32_t entry = range.offset; entry < range.offset + range.size; ++entry) {
      if (names.IsNull(entry)) return InvalidArgument("the name of a header is NULL");
      KafkaHeader header = {names.at<std::string_view>(entry)};
      if (!values.IsNull(entry)) header.value = values.at<std::string_view>(entry);
      AppendHeader(header, headers_.bytes());
    }
    headers_.EndMessage();
  }
  for (size_t row = 0; row < records_.size(); ++row) records_[row].headers = *headers_[row];
  return OkStatus();
}

}  // namespace weir
