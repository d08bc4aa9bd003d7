#include "common/base/options/flink_keys.h"

#include <algorithm>
#include <array>

#include "common/base/strings.h"

namespace weir {
namespace {

// An entry that ends in a dot or a dash stands for all keys that begin so, but for those of kFixedKeys.
constexpr auto kTuningKeys = std::to_array<std::string_view>({
    "blob.",
    "classloader.",
    "cluster.",
    "env.",
    "execution.attached",
    "execution.batch.",
    "execution.batch-shuffle-mode",
    "execution.buffer-timeout.enabled",
    "execution.checkpointing.checkpoints-after-tasks-finish",
    "execution.checkpointing.checkpoints-after-tasks-finish.enabled",
    "execution.checkpointing.cleaner.",
    "execution.checkpointing.data-inline-threshold",
    "execution.checkpointing.file-merging.",
    "execution.checkpointing.incremental",
    "execution.checkpointing.interval-during-backlog",
    "execution.checkpointing.local-backup.",
    "execution.checkpointing.max-concurrent-checkpoints",
    "execution.checkpointing.mode",
    "execution.checkpointing.snapshot-compression",
    "execution.checkpointing.storage",
    "execution.checkpointing.unaligned.",
    "execution.checkpointing.write-buffer-size",
    "execution.sorted-inputs.",
    "execution.state-recovery.from-local",
    "execution.target",
    "high-availability.jobmanager.port",
    "historyserver.",
    "io.tmp.dirs",
    "jobmanager.",
    "metrics.",
    "pekko.",
    "pipeline.auto-",
    "pipeline.closure-cleaner-level",
    "pipeline.force-",
    "pipeline.generic-types",
    "pipeline.object-reuse",
    "pipeline.operator-chaining.",
    "pipeline.time-characteristic",
    "pipeline.vertex-",
    "rest.",
    "restart-strategy.exponential-delay.jitter-factor",
    "restart-strategy.exponential-delay.reset-backoff-threshold",
    "s3.attempts.maximum",
    "s3.connection.maximum",
    "s3.entropy.",
    "s3.fast.upload",
    "s3.max-connections",
    "s3.upload.max.concurrent.uploads",
    "slot.",
    "slotmanager.",
    "sql-client.",
    "state.backend",
    "state.backend.",
    "state.changelog.",
    "state.checkpoint-storage",
    "state.latency-track.",
    "state.storage.",
    "table.display.",
    "table.dynamic-table-options.enabled",
    "table.exec.async-",
    "table.exec.deduplicate.",
    "table.exec.delta-join.",
    "table.exec.disabled-operators",
    "table.exec.interval-join.",
    "table.exec.local-hash-agg.",
    "table.exec.mini-batch.",
    "table.exec.operator-fusion-codegen.enabled",
    "table.exec.rank.",
    "table.exec.resource.",
    "table.exec.simplify-operator-name-enabled",
    "table.exec.sink.keyed-shuffle",
    "table.exec.sink.rowtime-inserter",
    "table.exec.sink.upsert-materialize-strategy.",
    "table.exec.sort.",
    "table.exec.spill-compression.",
    "table.exec.uid.",
    "table.exec.unbounded-over.version",
    "table.exec.window-agg.",
    "table.generated-code.",
    "table.optimizer.",
    "table.plan.",
    "table.resources.download-dir",
    "taskmanager.",
    "web.",
});

struct FixedKey {
  std::string_view key;
  // The one value that says what Weir does.
  std::string_view value;
};

constexpr auto kFixedKeys = std::to_array<FixedKey>({
    {"execution.savepoint-restore-mode", "no_claim"},
    {"execution.state-recovery.claim-mode", "no_claim"},
    {"job.autoscaler.scaling.enabled", "true"},
    {"pipeline.jars", ""},
    {"table.builtin-catalog-name", "default_catalog"},
    {"table.builtin-database-name", "default_database"},
    {"table.catalog-modification.listeners", ""},
    {"table.exec.emit.allow-lateness", ""},
    {"table.exec.emit.early-fire.enabled", "false"},
    {"table.exec.emit.late-fire.enabled", "false"},
    {"table.exec.legacy-cast-behaviour", "disabled"},
    {"table.exec.sort.default-limit", "-1"},
    {"table.legacy-nested-row-nullability", "false"},
    {"table.rtas-ctas.atomicity-enabled", "false"},
    {"table.sql-dialect", "default"},
});

}  // namespace

StatusOr<std::string> JudgeFlinkKey(std::string_view key, std::string_view value) {
  if (const auto* fixed = std::ranges::find(kFixedKeys, key, &FixedKey::key); fixed != kFixedKeys.end()) {
    if (EqualsIgnoreCase(value, fixed->value)) return std::string();
    return Unsupported("option '{}' = {} is not supported; remove it", key, Quoted(value));
  }
  const auto covers = [&](std::string_view entry) {
    return entry.ends_with('.') || entry.ends_with('-') ? key.starts_with(entry) : key == entry;
  };
  if (std::ranges::none_of(kTuningKeys, covers)) return NotFound("unknown option {}", Quoted(key));
  return fmt::format("option {} only tunes Flink, and has no effect here", Quoted(key));
}

}  // namespace weir
