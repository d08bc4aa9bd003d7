#include "connectors/postgres/connection.h"

#include <libpq-fe.h>
#include <poll.h>

#include <algorithm>
#include <array>
#include <optional>
#include <vector>

#include "common/base/cancel.h"
#include "common/base/log.h"
#include "common/base/secrets.h"
#include "common/base/strings.h"
#include "common/base/utf8.h"
#include "connectors/postgres/outage.h"
#include "connectors/postgres/url.h"

namespace weir::jdbc {
namespace {

constexpr int kBinary = 1;
constexpr int kCancelCheckMillis = 50;
constexpr size_t kLongestReason = 1000;

// What SQLSTATEs begin with: a lost connection, a conflict or a deadlock, lack of resources, a shutdown or a timeout, a
// failing disk, and a lock that is not free.
constexpr auto kPassingStates = std::to_array<std::string_view>({"08", "40", "53", "57", "58", "55P03"});
constexpr std::string_view kReadOnly = "25006";
constexpr std::string_view kNoSuchTable = "42P01";
constexpr std::string_view kNoSuchSchema = "3F000";

std::string OnOneLine(std::string_view text) {
  std::vector<std::string> lines;
  for (const std::string_view line : SplitText(text.substr(0, kLongestReason), '\n')) {
    const std::string_view trimmed = TrimSpace(line);
    // libpq repeats itself when it has tried with and without TLS.
    if (!trimmed.empty() && std::ranges::count(lines, trimmed) == 0) lines.emplace_back(trimmed);
  }
  return RepairUtf8(JoinText(lines, "; "));
}

Status Lost(PGconn* handle) { return Unavailable("{}", OnOneLine(PQerrorMessage(handle))); }

Status ErrorOf(PGconn* handle, const PGresult* result) {
  const auto field = [&](int code) {
    const char* text = PQresultErrorField(result, code);
    return std::string_view(text != nullptr ? text : "");
  };
  const std::string_view state = field(PG_DIAG_SQLSTATE);
  if (state.empty()) return Lost(handle);
  const std::string reason =
      OnOneLine(fmt::format("{} (SQLSTATE {})\n{}", field(PG_DIAG_MESSAGE_PRIMARY).substr(0, kLongestReason / 2), state,
                            field(PG_DIAG_MESSAGE_DETAIL)));
  if (state == kReadOnly) return ReadOnlyServer(reason);
  if (state == kNoSuchTable || state == kNoSuchSchema) return MissingTable(reason);
  const bool may_pass = field(PG_DIAG_SEVERITY_NONLOCALIZED) != "ERROR" ||
                        std::ranges::any_of(kPassingStates, [&](auto start) { return state.starts_with(start); });
  return may_pass ? Unavailable("{}", reason) : FailedPrecondition("{}", reason);
}

void LogNotice(void* /*context*/, const char* text) { LogDebug("PostgreSQL says: {}", OnOneLine(text)); }

// A date style without an order of fields keeps the server's, which only text such as '01/02/2026' needs. A commit
// that the server may forget would lose the rows of a completed checkpoint.
constexpr const char* kPinSettings = R"(
    SELECT set_config('TimeZone', $1::text, false), set_config('DateStyle', 'ISO', false),
           set_config('IntervalStyle', 'postgres', false), set_config('extra_float_digits', '3', false),
           set_config('bytea_output', 'hex', false), set_config('array_nulls', 'on', false),
           CASE current_setting('synchronous_commit') WHEN 'off' THEN set_config('synchronous_commit', 'on', false) END)";

// A zone without a name in the tz database is written as in POSIX, where offsets count westwards.
std::string ServerNameOf(const TimeZone& zone) {
  std::string name = zone.rules().name();
  if (!name.starts_with("Fixed/") && !name.starts_with('/') && name != "localtime") return name;
  const int64_t minutes = zone.OffsetAtInstant(WallMillis() / 1000) / 60;
  return fmt::format("UTC{}{:02}:{:02}", minutes > 0 ? '-' : '+', std::abs(minutes) / 60, std::abs(minutes) % 60);
}

}  // namespace

bool HasState(const Status& status, std::string_view state) {
  return Message(status).find(fmt::format("(SQLSTATE {})", state)) != std::string_view::npos;
}

Answer::Answer(pg_result* result) : result_(result, PQclear) {}

size_t Answer::rows() const { return PQntuples(result_.get()); }

bool Answer::IsNull(size_t row, size_t column) const { return PQgetisnull(result_.get(), row, column) != 0; }

std::string_view Answer::Value(size_t row, size_t column) const {
  return {PQgetvalue(result_.get(), row, column), static_cast<size_t>(PQgetlength(result_.get(), row, column))};
}

size_t Answer::byte_size() const { return PQresultMemorySize(result_.get()); }

Connection::Connection(pg_conn* handle) : handle_(handle, PQfinish) {}

StatusOr<Connection> Connection::Open(const Table& table, const TimeZone& zone) {
  StatusOr<ServerSettings> settings = ParseUrl(table.url);
  if (absl::IsFailedPrecondition(settings.status())) return settings.status();
  if (!settings.ok()) return InvalidArgument("the URL {}", Message(settings.status()));
  // As in the driver, the URL's come first.
  for (const auto& [keyword, value] : {std::pair("user", &table.user), std::pair("password", &table.password)}) {
    if (!*value || settings->values.contains(keyword)) continue;
    WEIR_ASSIGN_OR_RETURN(settings->values[keyword], ResolveSecret(**value));
  }
  StatusOr<Connection> connection = Dial(*settings);
  if (!connection.ok() && settings->settles_for_any_server) {
    settings->values["target_session_attrs"] = "any";
    connection = Dial(*settings);
  }
  if (connection.ok()) WEIR_RETURN_IF_ERROR(connection->PinSettings(zone));
  return connection;
}

Status Connection::PinSettings(const TimeZone& zone) {
  Status pinned = Execute(kPinSettings, std::array{ServerNameOf(zone)});
  constexpr std::string_view kInvalidParameter = "22023";
  if (!HasState(pinned, kInvalidParameter)) return pinned;
  return FailedPrecondition("{}; set 'table.local-time-zone' to a name in the server's pg_timezone_names",
                            Message(pinned));
}

StatusOr<Connection> Connection::Dial(const ServerSettings& settings) {
  std::vector<const char*> keywords;
  std::vector<const char*> values;
  for (const auto& [keyword, value] : settings.values) {
    keywords.push_back(keyword.c_str());
    values.push_back(value.c_str());
  }
  keywords.push_back(nullptr);
  values.push_back(nullptr);

  Connection connection(PQconnectdbParams(keywords.data(), values.data(), /*expand_dbname=*/0));
  PGconn* const handle = connection.handle_.get();
  if (PQstatus(handle) != CONNECTION_OK || PQsetnonblocking(handle, 1) != 0) return Lost(handle);
  PQsetNoticeProcessor(handle, LogNotice, nullptr);
  connection.silence_limit_ = settings.silence_limit;
  return connection;
}

int Connection::process_id() const { return PQbackendPID(handle_.get()); }

StatusOr<Answer> Connection::Run(const std::string& sql, std::span<const std::string> parameters) {
  WEIR_RETURN_IF_ERROR(broken_);
  StatusOr<Answer> answer = Exchange(sql, parameters);
  if (!IsPermanent(answer.status())) broken_ = answer.status();
  return answer;
}

Status Connection::InTransaction(const std::function<Status()>& work) {
  WEIR_RETURN_IF_ERROR(Execute("BEGIN"));
  Status done = work();
  if (done.ok()) return Execute("COMMIT");
  Execute("ROLLBACK").IgnoreError();
  return done;
}

Status Connection::InSavepoint(const std::function<Status()>& work) {
  WEIR_RETURN_IF_ERROR(Execute("SAVEPOINT trial"));
  Status done = work();
  if (!done.ok()) WEIR_RETURN_IF_ERROR(Execute("ROLLBACK TO trial"));
  WEIR_RETURN_IF_ERROR(Execute("RELEASE trial"));
  return done;
}

StatusOr<Answer> Connection::Exchange(const std::string& sql, std::span<const std::string> parameters) {
  std::vector<const char*> values;
  std::vector<int> sizes;
  for (const std::string& parameter : parameters) {
    if (parameter.size() >= size_t{1} << 30) return InvalidArgument("PostgreSQL takes no value of 1 GB or more");
    values.push_back(parameter.data());
    sizes.push_back(static_cast<int>(parameter.size()));
  }
  const std::vector<int> formats(parameters.size(), kBinary);
  PGconn* const handle = handle_.get();
  if (PQsendQueryParams(handle, sql.c_str(), static_cast<int>(values.size()), nullptr, values.data(), sizes.data(),
                        formats.data(), kBinary) == 0) {
    return Lost(handle);
  }
  // An error may follow the rows, when the statement commits.
  std::optional<Answer> answer;
  Status status;
  while (true) {
    status.Update(AwaitResult());
    if (!status.ok() && !IsPermanent(status)) return status;
    PGresult* const result = PQisBusy(handle) == 0 ? PQgetResult(handle) : nullptr;
    if (result == nullptr) break;
    answer.emplace(result);
    const ExecStatusType kind = PQresultStatus(result);
    if (kind != PGRES_COMMAND_OK && kind != PGRES_TUPLES_OK) status.Update(ErrorOf(handle, result));
  }
  WEIR_RETURN_IF_ERROR(status);
  if (!answer) return Lost(handle);
  return *std::move(answer);
}

Status Connection::AwaitResult() {
  PGconn* const handle = handle_.get();
  for (Millis heard = SteadyMillis(); PQisBusy(handle) != 0;) {
    WEIR_RETURN_IF_ERROR(CheckCancelled());
    const int unsent = PQflush(handle);
    if (unsent < 0) return Lost(handle);
    // Flushing may have read the answer.
    if (PQisBusy(handle) == 0) break;
    pollfd socket = {.fd = PQsocket(handle), .events = static_cast<short>(unsent > 0 ? POLLIN | POLLOUT : POLLIN)};
    if (poll(&socket, 1, kCancelCheckMillis) > 0) heard = SteadyMillis();
    if (PQconsumeInput(handle) == 0) return Lost(handle);
    if (silence_limit_ > 0 && SteadyMillis() - heard > silence_limit_) {
      return Unavailable("the server was silent for longer than the URL's socketTimeout");
    }
  }
  return OkStatus();
}

}  // namespace weir::jdbc
