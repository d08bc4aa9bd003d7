#include "connectors/postgres/jdbc.h"

#include "common/connector/connector.h"
#include "connectors/postgres/table.h"

namespace weir {
namespace {

std::vector<DeclaredOption> JdbcOptions() {
  using namespace declare;
  return {
      Text("url",
           "`jdbc:postgresql://HOST:PORT[,HOST:PORT...]/DATABASE?NAME=VALUE&...`, with [these "
           "parameters](postgresql.md#connecting).")
          .Required()
          .TakesReferences(),
      Text("table-name", "`TABLE` or `SCHEMA.TABLE`, each perhaps in double quotes. It may be a view.")
          .Required()
          .LocatesRows(),
      Text("username", "The user to log in as.").TakesReferences(),
      Text("password", "That user's password.").Secret(),
      Text("driver", "No other is supported.").Default(jdbc::kDriver),
      Duration("connection.max-retry-timeout",
               "How long a job waits for [a server or a table that is away](postgresql.md#connecting).")
          .Default("60 s"),

      Text("scan.partition.column",
           "Cuts the scan into ranges of this numeric column, which subtasks share. It needs the next three."),
      Integer("scan.partition.num", "The number of ranges.", 1, 100'000),
      Integer("scan.partition.lower-bound", "As in Flink, rows below this are not read."),
      Integer("scan.partition.upper-bound", "Nor are rows above this."),
      Integer("scan.fetch-size", "The most rows in a round trip. Without it, a batch, of about 4 MB at most.",
              INT32_MIN, INT32_MAX),
      Switch("scan.auto-commit", "It has no effect, as a scan always streams."),
      Choice("filter.handling.policy", "always|never", "It has no effect, as filters run in Weir."),

      Choice("lookup.cache", "NONE|PARTIAL|FULL",
             "`PARTIAL` gives each subtask a cache, and needs one of the next three. `FULL` is refused.")
          .Default("NONE"),
      Integer("lookup.partial-cache.max-rows", "Beyond this, the least recently used keys go.", 0),
      Duration("lookup.partial-cache.expire-after-write", "How long a key's rows are kept."),
      Duration("lookup.partial-cache.expire-after-access", "How long they are kept unused."),
      Switch("lookup.partial-cache.cache-missing-key", "Whether it also remembers that a key has no rows.")
          .Default("true"),
      Integer("lookup.cache.max-rows", "The older way to ask for a cache, of this size.", -1),
      Duration("lookup.cache.ttl", "How long that one keeps a key's rows.").Default("10 s"),
      Switch("lookup.cache.caching-missing-key", "Whether that one remembers that a key has no rows.").Default("true"),
      Integer("lookup.max-retries", "How often a statement is repeated, each time on a new connection.", 0)
          .Default("3"),
      Integer(kLookupMissAttempts,
              "How often in all a key without rows is asked for, while the batch waits. Flink's hint `LOOKUP` sets "
              "this and the next from its `retry-predicate`.",
              1)
          .Default("1"),
      Duration(kLookupMissDelay, "The pause before each repeat.").Default("0"),

      Choice("sink.delivery-guarantee", "exactly-once|at-least-once",
             "`at-least-once` gives Flink's behaviour: rows appear at each flush, and a failure may repeat them or "
             "leave them behind.")
          .Default("exactly-once"),
      Switch("sink.undo-on-restore", "With a key, `false` is the same as `at-least-once`.").Default("true"),
      Integer("sink.buffer-flush.max-rows", "Flushes after the batch that reaches this many. 0 turns it off.", 0)
          .Default("100"),
      Duration("sink.buffer-flush.interval", "The longest that a row waits for a flush. 0 turns it off.")
          .Default("1 s"),
      Integer("sink.max-retries", "How often a flush or a commit is repeated after a lost connection or a deadlock.", 0)
          .Default("3"),

      Refused("compatible-mode", "it is for other databases than PostgreSQL"),
      Refused("scan.query", "create a view in PostgreSQL, and name it in 'table-name'"),
  };
}

}  // namespace

Connector JdbcConnector() {
  return {.name = "jdbc", .make_source = MakeJdbcSource, .make_sink = MakeJdbcSink, .options = JdbcOptions()};
}

}  // namespace weir
