// The options of a table, read once for its source and its sink.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "common/connector/key_lookup.h"
#include "common/connector/table.h"
#include "common/format/table_options.h"

namespace weir::jdbc {

inline constexpr std::string_view kDriver = "org.postgresql.Driver";

struct Partitioning {
  std::string column;
  int64_t count = 1;
  // Both are included.
  int64_t lower = 0;
  int64_t upper = 0;
};

struct Table {
  Type row_type;
  // Indexes into `row_type`.
  std::vector<uint32_t> primary_key;

  // These three may hold references to secrets.
  std::string url;
  std::optional<std::string> user;
  std::optional<std::string> password;
  Millis reconnect_timeout = 0;
  bool keeps_dead_letters = false;

  // As written, and as SQL, first exactly and then with its unquoted parts in lower case.
  std::string name;
  std::string exact_name;
  std::string folded_name;

  std::optional<Partitioning> partitioning;
  size_t fetch_rows = 0;

  LookupPolicy lookup;
  int64_t lookup_retries = 0;

  // 0 turns either off.
  size_t flush_rows = 0;
  Millis flush_interval = 0;
  int64_t sink_retries = 0;
  // Whether either of those two is set to make rows appear between checkpoints.
  bool asks_for_flushes = false;
  // With a key, whether a restore leaves nothing of the failed attempt. Without, whether it repeats no row.
  bool is_exact = true;

  bool is_keyed() const { return !primary_key.empty(); }
  // "'orders' at jdbc:postgresql://...", with no secret.
  std::string Describe() const;
};

std::shared_ptr<const Table> ReadTable(const TableSpec& spec, TableOptions& options);

// As an identifier of SQL.
std::string QuoteName(std::string_view name);

}  // namespace weir::jdbc
