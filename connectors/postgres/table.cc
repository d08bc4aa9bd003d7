#include "connectors/postgres/table.h"

#include <algorithm>

#include "common/base/secrets.h"
#include "common/base/strings.h"
#include "connectors/postgres/url.h"

namespace weir::jdbc {
namespace {

bool IsStorable(const Type& type) {
  const Type& scalar = type.id() == TypeId::kArray ? type.child(0) : type;
  return !scalar.is_nested() && !scalar.is_interval() && scalar.id() != TypeId::kNull;
}

void ReadColumns(const TableSpec& spec, TableOptions& options, Table& table) {
  table.row_type = spec.row_type;
  for (const Field& field : spec.row_type.fields()) {
    if (IsStorable(field.type)) continue;
    options.Fail(Unsupported("column {} is {}, which the connector 'jdbc' does not support; use STRING for its text",
                             Quoted(field.name), field.type.ToString()));
  }
  for (const std::string& name : spec.primary_key) {
    if (const std::optional<size_t> column = spec.row_type.FindField(name)) table.primary_key.push_back(*column);
  }
  if (!spec.partition_keys.empty()) options.Fail(Unsupported("the connector 'jdbc' does not support PARTITIONED BY"));
}

void ReadServer(TableOptions& options, Table& table) {
  table.url = options.Required("url");
  if (!table.url.empty() && !HasSecretReference(table.url)) {
    const StatusOr<ServerSettings> settings = ParseUrl(table.url);
    if (!settings.ok()) options.Reject("url", Message(settings.status()));
    for (const std::string& name : settings.ok() ? settings->ignored : std::vector<std::string>()) {
      options.Warn(fmt::format("the parameter {} in the option 'url' has no effect", Quoted(name)));
    }
  }
  table.user = options.Text("username");
  table.password = options.Text("password");
  if (options.Text("driver") != kDriver)
    options.Reject("driver", fmt::format("is not supported; it must be '{}'", kDriver));
  table.reconnect_timeout = options.Duration("connection.max-retry-timeout").value();
}

// Takes one part of a dotted name off `rest`. Nothing if a quote is not closed.
std::optional<std::string> TakeName(std::string_view& rest) {
  if (!rest.starts_with('"')) {
    const std::string_view name = rest.substr(0, rest.find('.'));
    rest.remove_prefix(name.size());
    return std::string(TrimSpace(name));
  }
  std::string name;
  while (rest.starts_with('"')) {
    const size_t end = rest.find('"', 1);
    if (end == std::string_view::npos) return std::nullopt;
    name += rest.substr(1, end - 1);
    rest.remove_prefix(end + 1);
    if (rest.starts_with('"')) name += '"';
  }
  return name;
}

void ReadName(TableOptions& options, Table& table) {
  table.name = options.Required("table-name");
  std::vector<std::string> exact;
  std::vector<std::string> folded;
  for (std::string_view rest = table.name; !table.name.empty(); rest.remove_prefix(1)) {
    const bool quoted = rest.starts_with('"');
    const std::string part = TakeName(rest).value_or("");
    if (part.empty() || part.find('\0') != std::string::npos || exact.size() == 3 ||
        !(rest.empty() || rest[0] == '.')) {
      return options.Reject("table-name", "must be TABLE or SCHEMA.TABLE, each perhaps in double quotes");
    }
    exact.push_back(QuoteName(part));
    folded.push_back(QuoteName(quoted ? part : ToLower(part)));
    if (rest.empty()) break;
  }
  table.exact_name = JoinText(exact, ".");
  table.folded_name = JoinText(folded, ".");
}

void ReadScan(TableOptions& options, Table& table) {
  const int64_t fetch_rows = options.Integer("scan.fetch-size").value_or(0);
  table.fetch_rows = fetch_rows > 0 ? fetch_rows : SIZE_MAX;

  const std::optional<std::string> column = options.Text("scan.partition.column");
  const std::optional<int64_t> count = options.Integer("scan.partition.num");
  const std::optional<int64_t> lower = options.Integer("scan.partition.lower-bound");
  const std::optional<int64_t> upper = options.Integer("scan.partition.upper-bound", lower.value_or(INT64_MIN));
  if (column && count && lower && upper) {
    table.partitioning = {*column, *count, *lower, *upper};
  } else if (column || count || lower || upper) {
    options.Fail(
        InvalidArgument("set all or none of 'scan.partition.column', 'scan.partition.num', "
                        "'scan.partition.lower-bound' and 'scan.partition.upper-bound'"));
  }
}

void ReadCache(TableOptions& options, LookupPolicy& policy) {
  const std::string_view kind = options.Choice("lookup.cache");
  if (kind == "FULL") options.Reject("lookup.cache", "is not supported; use 'PARTIAL'");
  const CacheLimits limits = {
      .max_rows = options.Integer("lookup.partial-cache.max-rows").value_or(INT64_MAX),
      .expire_after_write = options.Duration("lookup.partial-cache.expire-after-write").value_or(kMaxTime),
      .expire_after_access = options.Duration("lookup.partial-cache.expire-after-access").value_or(kMaxTime),
      .keeps_missing_keys = options.Switch("lookup.partial-cache.cache-missing-key")};
  const bool limited = std::min({limits.max_rows, limits.expire_after_write, limits.expire_after_access}) != INT64_MAX;
  const CacheLimits older = {.max_rows = options.Integer("lookup.cache.max-rows").value_or(-1),
                             .expire_after_write = options.Duration("lookup.cache.ttl").value(),
                             .keeps_missing_keys = options.Switch("lookup.cache.caching-missing-key")};
  if (kind == "PARTIAL" && limited) {
    policy.cache = limits;
  } else if (kind == "PARTIAL") {
    options.Reject("lookup.cache",
                   "needs 'lookup.partial-cache.max-rows', '.expire-after-write' or "
                   "'.expire-after-access' as its limit");
  } else if (older.max_rows > 0 && older.expire_after_write > 0) {
    policy.cache = older;
  } else if (limited) {
    options.Warn("the options 'lookup.partial-cache.*' have no effect without 'lookup.cache' = 'PARTIAL'");
  }
}

void ReadSink(TableOptions& options, Table& table) {
  const std::string rows_key = "sink.buffer-flush.max-rows";
  const std::string interval_key = "sink.buffer-flush.interval";
  table.flush_rows = options.Integer(rows_key).value();
  table.flush_interval = options.Duration(interval_key).value();
  table.asks_for_flushes =
      (options.Has(rows_key) && table.flush_rows > 0) || (options.Has(interval_key) && table.flush_interval > 0);
  table.sink_retries = options.Integer("sink.max-retries").value();

  const bool undoes = options.Switch("sink.undo-on-restore");
  const bool once = options.Choice("sink.delivery-guarantee") == "exactly-once";
  if (!table.primary_key.empty()) {
    table.is_exact = undoes && once;
    return;
  }
  table.is_exact = once;
  if (undoes && options.Has("sink.undo-on-restore")) options.Reject("sink.undo-on-restore", "needs a PRIMARY KEY");
  if (once && table.asks_for_flushes) {
    options.Warn(
        "without a PRIMARY KEY, rows appear at checkpoints, so the options 'sink.buffer-flush.*' have no effect unless "
        "'sink.delivery-guarantee' is 'at-least-once'");
  }
}

}  // namespace

std::string Table::Describe() const {
  return fmt::format("{} at {}", Quoted(name), HidePasswords(url.substr(0, url.find('?'))));
}

std::shared_ptr<const Table> ReadTable(const TableSpec& spec, TableOptions& options) {
  auto table = std::make_shared<Table>();
  ReadServer(options, *table);
  ReadName(options, *table);
  ReadColumns(spec, options, *table);
  ReadScan(options, *table);
  table->keeps_dead_letters = options.Has(kDeadLetterPath);

  ReadCache(options, table->lookup);
  table->lookup.miss_attempts = options.Integer(kLookupMissAttempts).value();
  table->lookup.miss_delay = options.Duration(kLookupMissDelay).value();
  table->lookup_retries = options.Integer("lookup.max-retries").value();
  ReadSink(options, *table);
  return table;
}

std::string QuoteName(std::string_view name) {
  std::string quoted = "\"";
  for (const char c : name) quoted.append(c == '"' ? 2 : 1, c);
  return quoted + '"';
}

}  // namespace weir::jdbc
