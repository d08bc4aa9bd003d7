// What `--help` prints below the flags of each command.
#pragma once

namespace weir {

inline constexpr const char* kOverview = R"(Try:
  weir run examples/shop.sql           a streaming job, with no cluster to set up
  echo "SELECT 6 * 7" | weir run -     a script from standard input
  weir submit -p 4 --detach job.sql    the same engine, on a cluster
  weir sql                             a shell
  weir test --help                     how to check a script against files
  weir run --help                      more about one command

Results go to standard output, and all else to standard error. The exit status is 0 when
done, 1 if the job or the call failed, and 2 if the script or the arguments were refused.)";

inline constexpr const char* kRunHelp =
    R"(The script's jobs run one after another. Ctrl-C takes a last checkpoint and commits what the
sinks hold; a second Ctrl-C exits at once.

Examples:
  weir run examples/shop.sql
  weir run -p 4 --set state.memory=256mb --format json query.sql | jq .row
  weir run --state-dir state job.sql     kill it, run it again, and it goes on where it was)";

inline constexpr const char* kSubmitHelp =
    R"(The job waits until the workers have a free slot for each unit of parallelism. Without
--detach, the client prints results as `run` does, and Ctrl-C ends the job. With it, all
the script's endless jobs start, and each id is printed.

Examples:
  weir submit -p 4 query.sql
  id=$(weir submit --detach job.sql) && weir wait "$id")";

inline constexpr const char* kExplainHelp =
    R"(Nothing runs, and no cluster is needed, so this also checks a script for errors.

Example:
  weir explain examples/shop.sql)";

inline constexpr const char* kTestHelp =
    R"(It runs the script's INSERTs in this process, asks no server, and writes to no sink. A file is CSV or
JSON. Rows are compared by value, in any order, once updates are folded. The exit status is 1 if they differ.

Example:
  weir test job.sql --input orders=orders.csv --expect totals=totals.csv)";

inline constexpr const char* kInspectHelp =
    R"(It lists the operators and their tables, and verifies every checksum. No cluster is needed.

Examples:
  weir inspect savepoints/savepoint-1
  weir inspect --operator GroupAggregate --format csv savepoints/savepoint-1)";

inline constexpr const char* kStatusHelp = R"(Its findings say what is wrong with the job, and what to do about it.

Example:
  weir status --format json ID | jq .findings)";

inline constexpr const char* kSavepointHelp =
    R"(Prints the path of a new directory, which can be moved anywhere. The job goes on.

Example:
  path=$(weir savepoint ID /backups) && weir submit --from-savepoint "$path" job.sql)";

inline constexpr const char* kStopHelp = R"(All output up to the savepoint is committed. Prints the savepoint's path.

Examples:
  weir stop ID /backups     `weir submit --from-savepoint` goes on from there
  weir stop --drain ID      ends the job for good, and fires its open windows)";

inline constexpr const char* kUpgradeHelp =
    R"(Prints which state is kept, migrated, new or dropped. The job keeps its id, and no output is lost or
repeated. If the new job cannot start, the old one goes on.

Examples:
  weir upgrade --dry-run ID edited.sql
  weir upgrade ID edited.sql
  weir upgrade --backfill ID edited.sql     the old job goes on while the new state is built)";

inline constexpr const char* kResumeHelp =
    R"(The job goes on from its last checkpoint, or from the savepoint at which it stopped. It keeps its
id, and no output is lost or repeated. An edited script must fit the state, as for `weir upgrade`.

Examples:
  weir resume orders
  weir resume orders mended.sql)";

inline constexpr const char* kApplyHelp =
    R"(It submits the job if there is none of that name, upgrades one that runs, resumes one that has failed
or stopped, and does nothing if the job already runs this script. So it is safe to repeat.

Examples:
  weir apply orders orders.sql --dry-run
  weir apply orders orders.sql)";

inline constexpr const char* kSqlHelp =
    R"(It runs in this process unless --coordinator or WEIR_COORDINATOR names a cluster. There, an INSERT
prints its job's id and runs on. Without a terminal, the first error ends the shell.

Examples:
  weir sql --init tables.sql
  weir sql --coordinator 127.0.0.1:6123)";

inline constexpr const char* kTopHelp = "Without a terminal, or with --format json, it prints once and ends.";

inline constexpr const char* kCredentialsHelp =
    R"(Makes the directories `daemon`, `client` and `monitor`. Weir's own programs accept them at any address.

Example:
  weir credentials secrets --host weir.example.com
  weir-coordinator --credentials secrets/daemon --listen 0.0.0.0:6123 --data-dir data)";

inline constexpr const char* kCompletionHelp = R"(Examples:
  source <(weir completion bash)
  weir completion fish > ~/.config/fish/completions/weir.fish)";

}  // namespace weir
