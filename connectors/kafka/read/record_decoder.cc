#include "connectors/kafka/read/record_decoder.h"

#include <absl/container/flat_hash_map.h>
#include <librdkafka/rdkafka.h>

#include <algorithm>
#include <array>

#include "common/base/utf8.h"
#include "common/format/change_metadata.h"

namespace weir {
namespace {

// In the order of MessageMetadata.
enum ReadableKey : uint8_t { kTopicKey, kPartitionKey, kOffsetKey, kTimestampKey, kTimestampTypeKey, kHeadersKey };

std::string_view BytesAt(const void* bytes, size_t size) { return {static_cast<const char*>(bytes), size}; }

// Of headers with the same name, the last counts.
void AppendHeaders(const rd_kafka_message_t& message, Column& map) {
  Column& names = map.mutable_child(0);
  Column& values = map.mutable_child(1);
  const auto first = static_cast<uint32_t>(names.size());
  rd_kafka_headers_t* headers = nullptr;
  if (rd_kafka_message_headers(&message, &headers) == RD_KAFKA_RESP_ERR_NO_ERROR) {
    absl::flat_hash_map<std::string_view, size_t> last_of_name;
    const char* name = nullptr;
    const void* value = nullptr;
    size_t size = 0;
    const size_t count = rd_kafka_header_cnt(headers);
    for (size_t i = 0; i < count && count > 1; ++i) {
      rd_kafka_header_get_all(headers, i, &name, &value, &size);
      last_of_name[name] = i;
    }
    for (size_t i = 0; i < count; ++i) {
      rd_kafka_header_get_all(headers, i, &name, &value, &size);
      if (count > 1 && last_of_name[name] != i) continue;
      names.AppendCopy(RepairUtf8(name));
      value == nullptr ? values.AppendNull() : values.AppendCopy(BytesAt(value, size));
    }
  }
  map.Append(Range{first, static_cast<uint32_t>(names.size() - first)});
}

void AppendTimestamp(const rd_kafka_message_t& message, Column& column) {
  // The end of the year 9999.
  constexpr Millis kLastTimestamp = 253'402'300'799'999;
  const Millis time = rd_kafka_message_timestamp(&message, nullptr);
  if (time < 0 || time > kLastTimestamp) return column.AppendNull();
  column.Append<int64_t>(time * 1000);
}

std::string_view TimestampTypeOf(const rd_kafka_message_t& message) {
  rd_kafka_timestamp_type_t type = RD_KAFKA_TIMESTAMP_NOT_AVAILABLE;
  rd_kafka_message_timestamp(&message, &type);
  if (type == RD_KAFKA_TIMESTAMP_NOT_AVAILABLE) return "NoTimestampType";
  return type == RD_KAFKA_TIMESTAMP_CREATE_TIME ? "CreateTime" : "LogAppendTime";
}

std::vector<Field> MessageMetadata() {
  return {{"topic", Type::String().WithNullable(false)},
          {"partition", Type::Int().WithNullable(false)},
          {"offset", Type::BigInt().WithNullable(false)},
          {"timestamp", Type::TimestampLtz(3)},
          {"timestamp-type", Type::String().WithNullable(false)},
          {"headers", Type::Map(Type::String(), Type::Bytes()).WithNullable(false)}};
}

// A format's metadata, as the table offers it.
Field OfValue(Field field) {
  if (!IsPlannerMetadata(field.name)) field.name.insert(0, "value.");
  return field;
}

}  // namespace

std::vector<Field> ReadableKafkaMetadata(const KafkaTable& table) {
  std::vector<Field> fields = MessageMetadata();
  for (const Field& field : table.value.format->metadata()) fields.push_back(OfValue(field));
  return fields;
}

Status RecordDecoder::Part::Open(const MessagePart& part, std::vector<std::string> primary_key, const TimeZone& zone) {
  std::vector<Field> stored = fields;
  for (Field& field : stored) field.name.erase(0, part.prefix.size());
  std::erase_if(primary_key,
                [&](const std::string& name) { return std::ranges::count(fields, name, &Field::name) == 0; });
  for (std::string& name : primary_key) name.erase(0, part.prefix.size());
  rows = std::make_unique<BatchFiller>(Type::Row(std::move(stored)), metadata, primary_key);
  WEIR_ASSIGN_OR_RETURN(decoder, part.format->MakeMessageDecoder(*rows, zone));
  return OkStatus();
}

StatusOr<std::unique_ptr<RecordDecoder>> RecordDecoder::Make(const KafkaTable& table, TopicPartition place,
                                                             const ReadRequest& request) {
  std::unique_ptr<RecordDecoder> made(new RecordDecoder(table, std::move(place)));
  for (const Field& field : request.read_type.fields()) {
    const std::optional<size_t> column = table.row_type.FindField(field.name);
    if (!column) return InvalidArgument("malformed job graph: the table has no column '{}'", field.name);
    // Where both have a column, the value's counts. But a delete has only its key.
    const bool from_key = table.upserts ? std::ranges::count(table.key.columns, *column) > 0
                                        : std::ranges::count(table.value.columns, *column) == 0;
    made->origins_.push_back(from_key ? Origin::kKey : Origin::kValue);
    (from_key ? made->key_ : made->value_).fields.push_back(field);
  }
  WEIR_RETURN_IF_ERROR(made->ChooseMetadata(request.metadata));
  WEIR_RETURN_IF_ERROR(made->value_.Open(table.value, table.primary_key, request.zone));
  if (!made->key_.fields.empty()) WEIR_RETURN_IF_ERROR(made->key_.Open(table.key, table.primary_key, request.zone));
  return made;
}

Status RecordDecoder::ChooseMetadata(std::span<const Field> wanted) {
  const std::vector<Field> of_value = table_.value.format->metadata();
  const std::vector<Field> of_message = MessageMetadata();
  std::vector<Field> built;
  for (const Field& field : wanted) {
    if (const auto found = std::ranges::find(of_value, field, OfValue); found != of_value.end()) {
      origins_.push_back(Origin::kValue);
      value_.metadata.push_back(*found);
      continue;
    }
    const auto found = std::ranges::find(of_message, field);
    if (found == of_message.end())
      return InvalidArgument("malformed job graph: Kafka has no metadata '{}'", field.name);
    origins_.push_back(Origin::kMessage);
    metadata_keys_.push_back(found - of_message.begin());
    built.push_back(field);
  }
  if (!built.empty()) metadata_ = std::make_unique<BatchBuilder>(Type::Row(std::move(built)));
  return OkStatus();
}

Status RecordDecoder::Add(const rd_kafka_message_t& message, ReadResult& result) {
  const size_t first_row = rows();
  if (message.payload != nullptr) {
    const Status decoded = value_.decoder->Decode(BytesAt(message.payload, message.len));
    if (!decoded.ok()) return Refuse(message, /*for_key=*/false, decoded, result);
  } else if (table_.upserts) {
    value_.rows->AddRow(Change::kDelete);
  } else {
    value_.decoder->DecodeNull();
  }
  if (key_.decoder && rows() > first_row) {
    const Status decoded = AddKey(message, first_row);
    if (!decoded.ok()) return Refuse(message, /*for_key=*/true, decoded, result);
  }
  if (rows() == first_row) return OkStatus();
  if (key_.decoder || metadata_) messages_.resize(rows(), messages_.empty() ? 0 : messages_.back() + 1);
  if (metadata_) AddMetadata(message);
  return OkStatus();
}

// Adds one row of keys, or else takes the message's rows away.
Status RecordDecoder::AddKey(const rd_kafka_message_t& message, size_t first_row) {
  constexpr std::string_view kCure = "set 'dead-letter.path' to put such messages aside";
  const size_t keys = key_.rows->size();
  const ColumnFiller* truncates = value_.rows->FindMetadata(kTruncatesKey);
  Status status;
  const bool is_truncation = truncates != nullptr && truncates->at<bool>(first_row);
  if (is_truncation || (message.key == nullptr && !table_.upserts && key_.rows->key_columns().empty())) {
    key_.rows->AddRow();
  } else if (message.key != nullptr) {
    status = key_.decoder->Decode(BytesAt(message.key, message.key_len));
  } else if (table_.upserts) {
    status = InvalidArgument("there is none, and an upsert needs one\n{}", kCure);
  } else {
    status = InvalidArgument("there is none, and it is to hold the primary key\n{}", kCure);
  }
  if (key_.rows->size() == keys + 1) return status;
  if (key_.rows->size() > keys) status = InvalidArgument("it holds several rows\n{}", kCure);
  key_.rows->Truncate(keys);
  value_.rows->Truncate(first_row);
  return status;
}

void RecordDecoder::AddMetadata(const rd_kafka_message_t& message) {
  for (size_t i = 0; i < metadata_keys_.size(); ++i) {
    Column& column = metadata_->column(i);
    switch (metadata_keys_[i]) {
      case kTopicKey:
        column.Append(column.size() == 0 ? column.arena().Copy(place_.topic) : column.at<std::string_view>(0));
        break;
      case kPartitionKey: column.Append<int64_t>(place_.partition); break;
      case kOffsetKey: column.Append<int64_t>(message.offset); break;
      case kTimestampKey: AppendTimestamp(message, column); break;
      case kTimestampTypeKey: column.Append(TimestampTypeOf(message)); break;
      default: AppendHeaders(message, column);
    }
  }
  metadata_->EndRow();
}

Status RecordDecoder::Refuse(const rd_kafka_message_t& message, bool for_key, const Status& error, ReadResult& result) {
  if (!absl::IsInvalidArgument(error) || !table_.keeps_dead_letters) {
    return Annotate(error, fmt::format("the {} at offset {} in {}", for_key ? "key" : "message", message.offset,
                                       place_.ToString()));
  }
  const std::string_view cause = Message(error).substr(0, Message(error).find('\n'));
  DeadLetter& letter = result.dead_letters.emplace_back();
  letter.reason = fmt::format("{}{}", for_key ? "the key: " : "", cause);
  letter.raw = BytesAt(message.payload, message.len);
  letter.message = {place_.topic, place_.partition, message.offset};
  if (message.key != nullptr) letter.message->key = BytesAt(message.key, message.key_len);
  ++result.bad_rows;
  return OkStatus();
}

void RecordDecoder::Finish(ReadResult& result) {
  for (MessageDecoder* decoder : {key_.decoder.get(), value_.decoder.get()}) {
    if (decoder == nullptr) continue;
    result.bad_rows += decoder->TakeBadRows();
    result.bad_fields += decoder->TakeBadFields();
    if (rows() > 0) decoder->ListAbsentFields(result.absent_fields);
  }
  if (rows() == 0) {
    // Until they finish, fillers keep the bytes of the messages that gave no row.
    value_.rows->Finish();
    if (key_.decoder) key_.rows->Finish();
    return;
  }
  const auto for_each_row = [&](Batch batch) {
    if (batch.size != messages_.size()) batch = batch.Take(messages_);
    return batch;
  };
  Batch values = value_.rows->Finish();
  const Batch keys = key_.decoder ? for_each_row(key_.rows->Finish()) : Batch();
  const Batch metadata = metadata_ ? for_each_row(metadata_->Finish()) : Batch();
  result.batch = {.size = values.size, .changes = std::move(values.changes)};
  // By Origin.
  std::array next = {keys.columns.begin(), values.columns.cbegin(), metadata.columns.begin()};
  for (const Origin origin : origins_) result.batch.columns.push_back(*next[static_cast<size_t>(origin)]++);
  messages_.clear();
}

}  // namespace weir
