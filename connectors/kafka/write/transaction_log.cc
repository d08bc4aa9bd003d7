#include "connectors/kafka/write/transaction_log.h"

#include <set>

#include "common/base/bytes.h"
#include "common/base/strings.h"
#include "common/storage/file_system.h"

namespace weir {
namespace {

// More would weigh on the coordinator, through which a checkpoint's metadata passes.
constexpr size_t kMostInlineBytes = 64 << 10;

std::string SinkNameOf(const SinkContext& context) {
  return fmt::format("{:08x}", static_cast<uint32_t>(HashBytes(context.operator_uid)));
}

// Version 1 has one marker topic, which may be none that the pending transactions write to.
std::optional<TransactionLog> MigrateLog(std::string_view bytes) {
  ByteReader reader(bytes);
  const auto version = reader.Fixed<uint8_t>();
  TransactionLog log;
  log.set_subtask(reader.Fixed<uint32_t>());
  log.set_id(std::string(reader.Sized()));
  if (const std::string_view topic = reader.Sized(); !topic.empty()) log.add_marker_topics(std::string(topic));
  log.set_marker(reader.Fixed<int64_t>());
  while (!reader.rest().empty()) {
    PendingTransaction& transaction = *log.add_pending();
    transaction.set_sequence(reader.Fixed<int64_t>());
    transaction.set_records(std::string(reader.Sized()));
    transaction.set_path(std::string(reader.Sized()));
    transaction.set_checksum(reader.Fixed<uint64_t>());
  }
  return version == 1 && reader.ok() ? std::optional(std::move(log)) : std::nullopt;
}

}  // namespace

constexpr StoredForm<TransactionLog> kTransactionLog = {"the Kafka sink's stored state", 2, MigrateLog};

std::string TransactionalId(const KafkaTable& table, const SinkContext& context, uint32_t subtask) {
  return fmt::format("{}-{}-{}-{}", table.transactional_id_prefix, context.job_id, SinkNameOf(context), subtask);
}

TransactionFiles::TransactionFiles(const SinkContext& context)
    : directory_(fmt::format("{}/kafka-{}", context.checkpoint_dir, SinkNameOf(context))), attempt_(context.attempt) {}

StatusOr<PendingTransaction> TransactionFiles::Store(uint32_t subtask, std::string_view records) {
  PendingTransaction transaction;
  if (records.size() <= kMostInlineBytes) {
    transaction.set_records(std::string(records));
    return transaction;
  }
  WEIR_ASSIGN_OR_RETURN(FileSystem* const files, FileSystem::For(directory_));
  if (stored_ == 0) WEIR_RETURN_IF_ERROR(files->MakeDirectory(directory_));
  transaction.set_path(fmt::format("{}/{}-{}-{}", directory_, attempt_, subtask, stored_++));
  transaction.set_checksum(HashBytes(records));
  WEIR_ASSIGN_OR_RETURN(const std::unique_ptr<WritableFile> file, files->Create(transaction.path()));
  WEIR_RETURN_IF_ERROR(file->Append(records));
  WEIR_RETURN_IF_ERROR(file->Close());
  return transaction;
}

StatusOr<std::string_view> TransactionFiles::Load(const PendingTransaction& transaction, std::string& buffer) {
  if (transaction.path().empty()) return transaction.records();
  WEIR_ASSIGN_OR_RETURN(FileSystem* const files, FileSystem::For(transaction.path()));
  WEIR_ASSIGN_OR_RETURN(const std::unique_ptr<ReadableFile> file, files->OpenForRead(transaction.path()));
  WEIR_ASSIGN_OR_RETURN(const FileInfo info, file->Stat());
  if (buffer.size() < info.size) buffer.resize(info.size);
  WEIR_ASSIGN_OR_RETURN(const size_t size, file->ReadAt(0, std::span(buffer).first(info.size)));
  const std::string_view records(buffer.data(), size);
  if (HashBytes(records) == transaction.checksum()) return records;
  return DataLoss("'{}' is damaged, and holds rows that Kafka does not have yet", transaction.path());
}

Status TransactionFiles::Remove(const PendingTransaction& transaction) const {
  if (!transaction.path().starts_with(directory_ + "/")) return OkStatus();
  WEIR_ASSIGN_OR_RETURN(FileSystem* const files, FileSystem::For(directory_));
  return files->Remove(transaction.path());
}

Status TransactionFiles::RemoveAbandoned(std::span<const TransactionLog> restored) const {
  WEIR_ASSIGN_OR_RETURN(FileSystem* const files, FileSystem::For(directory_));
  const StatusOr<std::vector<FileInfo>> listed = files->List(directory_);
  if (!listed.ok()) return absl::IsNotFound(listed.status()) ? OkStatus() : listed.status();
  std::set<std::string_view> needed;
  for (const TransactionLog& log : restored) {
    for (const PendingTransaction& transaction : log.pending())
      needed.insert(std::string_view(transaction.path()).substr(transaction.path().rfind('/') + 1));
  }
  for (const FileInfo& file : *listed) {
    const int64_t attempt = ToInteger(file.name.substr(0, file.name.find('-'))).value_or(attempt_);
    if (attempt < attempt_ && !needed.contains(file.name))
      WEIR_RETURN_IF_ERROR(files->Remove(fmt::format("{}/{}", directory_, file.name)));
  }
  return OkStatus();
}

}  // namespace weir
