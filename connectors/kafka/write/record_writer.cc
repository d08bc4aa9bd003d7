#include "connectors/kafka/write/record_writer.h"

#include <algorithm>
#include <iterator>

#include "common/base/sift.h"

namespace weir {
namespace {

Type RowTypeOf(const KafkaTable& table, std::span<const Field> metadata) {
  std::vector<Field> fields(table.row_type.fields().begin(), table.row_type.fields().end());
  fields.insert(fields.end(), metadata.begin(), metadata.end());
  return Type::Row(std::move(fields));
}

}  // namespace

RecordWriter::RecordWriter(const KafkaTable& table, const WriteRequest& request, std::unique_ptr<RecordEncoder> encoder,
                           std::unique_ptr<KafkaProducer> producer)
    : row_type_(RowTypeOf(table, request.metadata)),
      deletes_instead_(table.upserts && request.updating),
      encoder_(std::move(encoder)),
      producer_(std::move(producer)),
      screen_(table, *producer_, deletes_instead_),
      refused_(request) {}

Status RecordWriter::Write(const Batch& batch) {
  const StatusOr<std::span<const KafkaRecord>> records = encoder_->Encode(batch);
  if (records.ok()) [[likely]]
    return WriteRecords(*records);
  return absl::IsInvalidArgument(records.status()) ? WriteEncodable(batch) : records.status();
}

Status RecordWriter::WriteEncodable(const Batch& batch) {
  // The screen's errors have the same code.
  bool is_unencodable = false;
  const auto write = [&](const Batch& rows) {
    const StatusOr<std::span<const KafkaRecord>> records = encoder_->Encode(rows);
    is_unencodable = absl::IsInvalidArgument(records.status());
    return records.ok() ? WriteRecords(*records) : records.status();
  };
  const auto refuse = [&](size_t row, const Status& error) {
    WEIR_RETURN_IF_ERROR(refused_.Add(LetterOfRow(row_type_, batch, row, std::string(Message(error)))));
    if (!deletes_instead_ || IsRetraction(batch.change(row))) return OkStatus();
    Batch deletion = batch.Slice(row, 1);
    deletion.changes = {Change::kDelete};
    const Status deleted = write(deletion);
    return is_unencodable ? OkStatus() : deleted;
  };
  return Sift(
      batch.size, [&](size_t first, size_t size) { return write(batch.Slice(first, size)); },
      [&](const Status& /*error*/) { return is_unencodable; }, refuse);
}

Status RecordWriter::WriteRecords(std::span<const KafkaRecord> records) {
  WEIR_ASSIGN_OR_RETURN(records, screen_.Pass(records));
  return Add(records);
}

std::vector<DeadLetter> RecordWriter::TakeDeadLetters() {
  std::vector<DeadLetter> letters = refused_.Take();
  std::ranges::move(screen_.TakeDeadLetters(), std::back_inserter(letters));
  return letters;
}

}  // namespace weir
