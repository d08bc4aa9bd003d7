#include "connectors/postgres/write/fence.h"

#include <algorithm>

#include "common/base/bytes.h"
#include "common/base/cancel.h"
#include "common/base/strings.h"

namespace weir::jdbc {

Fence::Fence(FileSystem& files, std::string directory, const SinkContext& context)
    : files_(files),
      directory_(std::move(directory)),
      lock_(HashBytes(context.job_id + '\0' + context.operator_uid) & INT32_MAX),
      attempt_(context.attempt) {}

Status Fence::Enter(Connection& connection) {
  WEIR_RETURN_IF_ERROR(connection.Run(fmt::format("SELECT pg_advisory_lock_shared({}, {})", lock_, attempt_)).status());
  WEIR_RETURN_IF_ERROR(Claim());
  WEIR_RETURN_IF_ERROR(EndEarlierWriters(connection));
  last_process_ = connection.process_id();
  return OkStatus();
}

Status Fence::Claim() {
  if (!claimed_) {
    WEIR_RETURN_IF_ERROR(files_.MakeDirectory(directory_));
    WEIR_RETURN_IF_ERROR(files_.WriteAtomically(fmt::format("{}/{}", directory_, attempt_), ""));
    claimed_ = true;
  }
  // The directory goes when the job has ended.
  const StatusOr<std::vector<FileInfo>> listed = files_.List(directory_);
  if (!listed.ok() && !absl::IsNotFound(listed.status())) return listed.status();
  int64_t latest = 0;
  for (const FileInfo& file : listed.value_or(std::vector<FileInfo>())) {
    const std::optional<int64_t> attempt = ToInteger(file.name);
    latest = std::max(latest, attempt.value_or(0));
    if (attempt && *attempt < attempt_) WEIR_RETURN_IF_ERROR(files_.Remove(directory_ + "/" + file.name));
  }
  return latest == attempt_ ? OkStatus() : absl::AbortedError("a later attempt of the job has taken the table over");
}

// A connection that this writer has given up may live on in the server, and hold rows locked.
Status Fence::EndEarlierWriters(Connection& connection) const {
  constexpr Millis kWait = 5;
  const std::string sql = fmt::format(R"(
      SELECT pg_terminate_backend(pid) FROM pg_locks
      WHERE locktype = 'advisory' AND classid = {} AND objsubid = 2 AND pid <> pg_backend_pid()
        AND database = (SELECT oid FROM pg_database WHERE datname = current_database())
        AND (objid < {} OR pid = {}))",
                                      lock_, attempt_, last_process_);
  while (true) {
    WEIR_ASSIGN_OR_RETURN(const Answer ended, connection.Run(sql));
    if (ended.rows() == 0) return OkStatus();
    WEIR_RETURN_IF_ERROR(Pause(kWait));
  }
}

}  // namespace weir::jdbc
