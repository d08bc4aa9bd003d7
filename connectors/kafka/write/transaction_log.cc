#include "connectors/kafka/write/transaction_log.h"

#include <set>

#include "common/base/bytes.h"
#include "common/base/strings.h"
#include "common/storage/file_system.h"

namespace weir {
namespace {

// Version 1 has one marker topic, which may be none that the pending transactions write to.
constexpr uint8_t kLogVersion = 2;
// More would weigh on the coordinator, through which a checkpoint's metadata passes.
constexpr size_t kMostInlineBytes = 64 << 10;

std::string SinkNameOf(const WriteRequest& request) {
  return fmt::format("{:08x}", static_cast<uint32_t>(HashBytes(request.operator_uid)));
}

TopicNames ReadTopicNames(std::string_view joined) {
  TopicNames topics;
  for (const std::string_view topic : SplitText(joined, ';')) {
    if (!topic.empty()) topics.emplace(topic);
  }
  return topics;
}

}  // namespace

std::string TransactionalId(const KafkaTable& table, const WriteRequest& request) {
  return fmt::format("{}-{}-{}-{}", table.transactional_id_prefix, request.job_id, SinkNameOf(request),
                     request.subtask);
}

std::string TransactionLog::Encode() const {
  std::string item;
  PutFixed(item, kLogVersion);
  PutFixed(item, subtask);
  PutSized(item, id);
  PutSized(item, JoinText(std::vector(marker_topics.begin(), marker_topics.end()), ";"));
  PutFixed(item, marker);
  for (const PendingTransaction& transaction : pending) {
    PutFixed(item, transaction.sequence);
    PutSized(item, transaction.records);
    PutSized(item, transaction.path);
    PutFixed(item, transaction.checksum);
  }
  return item;
}

StatusOr<TransactionLog> TransactionLog::Decode(std::string_view item) {
  ByteReader reader(item);
  const auto version = reader.Fixed<uint8_t>();
  TransactionLog log = {reader.Fixed<uint32_t>(), std::string(reader.Sized()), ReadTopicNames(reader.Sized()),
                        reader.Fixed<int64_t>()};
  while (!reader.rest().empty()) {
    log.pending.push_back(
        {reader.Fixed<int64_t>(), std::string(reader.Sized()), std::string(reader.Sized()), reader.Fixed<uint64_t>()});
  }
  if (version == 0 || version > kLogVersion || !reader.ok())
    return DataLoss("the sink's stored state is not that of a Kafka sink");
  return log;
}

TransactionFiles::TransactionFiles(const WriteRequest& request)
    : directory_(fmt::format("{}/kafka-{}", request.checkpoint_dir, SinkNameOf(request))),
      attempt_(request.attempt),
      subtask_(request.subtask) {}

StatusOr<PendingTransaction> TransactionFiles::Store(std::string_view records) {
  if (records.size() <= kMostInlineBytes) return PendingTransaction{.records = std::string(records)};
  WEIR_ASSIGN_OR_RETURN(FileSystem* const files, FileSystem::For(directory_));
  if (stored_ == 0) WEIR_RETURN_IF_ERROR(files->MakeDirectory(directory_));
  std::string path = fmt::format("{}/{}-{}-{}", directory_, attempt_, subtask_, stored_++);
  WEIR_ASSIGN_OR_RETURN(const std::unique_ptr<WritableFile> file, files->Create(path));
  WEIR_RETURN_IF_ERROR(file->Append(records));
  WEIR_RETURN_IF_ERROR(file->Close());
  return PendingTransaction{.path = std::move(path), .checksum = HashBytes(records)};
}

StatusOr<std::string_view> TransactionFiles::Load(const PendingTransaction& transaction, std::string& buffer) {
  if (transaction.path.empty()) return transaction.records;
  WEIR_ASSIGN_OR_RETURN(FileSystem* const files, FileSystem::For(transaction.path));
  WEIR_ASSIGN_OR_RETURN(const std::unique_ptr<ReadableFile> file, files->OpenForRead(transaction.path));
  WEIR_ASSIGN_OR_RETURN(const FileInfo info, file->Stat());
  if (buffer.size() < info.size) buffer.resize(info.size);
  WEIR_ASSIGN_OR_RETURN(const size_t size, file->ReadAt(0, std::span(buffer).first(info.size)));
  const std::string_view records(buffer.data(), size);
  if (HashBytes(records) == transaction.checksum) return records;
  return DataLoss("'{}' is damaged, and holds rows that Kafka does not have yet", transaction.path);
}

Status TransactionFiles::Remove(const PendingTransaction& transaction) {
  if (!transaction.path.starts_with(directory_ + "/")) return OkStatus();
  WEIR_ASSIGN_OR_RETURN(FileSystem* const files, FileSystem::For(directory_));
  return files->Remove(transaction.path);
}

Status TransactionFiles::RemoveAbandoned(std::span<const TransactionLog> restored) {
  WEIR_ASSIGN_OR_RETURN(FileSystem* const files, FileSystem::For(directory_));
  const StatusOr<std::vector<FileInfo>> listed = files->List(directory_);
  if (!listed.ok()) return absl::IsNotFound(listed.status()) ? OkStatus() : listed.status();
  std::set<std::string_view> needed;
  for (const TransactionLog& log : restored) {
    for (const PendingTransaction& transaction : log.pending)
      needed.insert(std::string_view(transaction.path).substr(transaction.path.rfind('/') + 1));
  }
  for (const FileInfo& file : *listed) {
    const int64_t attempt = ToInteger(file.name.substr(0, file.name.find('-'))).value_or(attempt_);
    if (attempt < attempt_ && !needed.contains(file.name))
      WEIR_RETURN_IF_ERROR(files->Remove(fmt::format("{}/{}", directory_, file.name)));
  }
  return OkStatus();
}

}  // namespace weir
