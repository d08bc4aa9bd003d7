#include "common/base/option_list.h"

#include <array>

namespace weir {
namespace opt {

using enum OptionKind;
using enum OptionScope;

constexpr int64_t kMostKeyGroups = 32768;
// Keeps sums of times and durations far from overflow.
constexpr int64_t kCentury = int64_t{100} * 365 * 86'400'000;

// clang-format off
constinit const OptionSpec kParallelism{"parallelism.default", kInteger, kJob, "1",
    "The number of subtasks of each operator, and of slots that the job needs. `-p` sets it.", 1, kMostKeyGroups};
constinit const OptionSpec kMaxParallelism{"pipeline.max-parallelism", kInteger, kJob, "128",
    "The number of key groups, which bounds the parallelism. It is fixed once a job has state.", 1, kMostKeyGroups};
constinit const OptionSpec kJobName{"pipeline.name", kText, kJob, "",
    "The job's name. By default, that of its sinks or its script."};
constinit const OptionSpec kOperatorChaining{"pipeline.operator-chaining.enabled", kSwitch, kJob, "true",
    "Whether operators with no shuffle between them share a thread.", 0, 1, {}, "pipeline.operator-chaining"};
constinit const OptionSpec kRuntimeMode{"execution.runtime-mode", kChoice, kJob, "streaming",
    "`batch` emits final results only, and needs bounded sources.", 0, 0, "streaming|batch|automatic"};
constinit const OptionSpec kBatchRows{"execution.batch-rows", kInteger, kJob, "4096",
    "The most rows in a batch.", 1, 65536};
constinit const OptionSpec kBufferTimeout{"execution.buffer-timeout.interval", kDuration, kJob, "100 ms",
    "How long a busy task may keep rows in a buffer that is not full. An idle one sends them at once.",
    0, kCentury, {}, "execution.buffer-timeout"};

constinit const OptionSpec kLocalTimeZone{"table.local-time-zone", kTimeZone, kJob, "default",
    "The zone in which `TIMESTAMP_LTZ` values are shown and cut into windows. `default` is the client's."};
constinit const OptionSpec kStateTtl{"table.exec.state.ttl", kDuration, kJob, "0 ms",
    "How long state that no watermark bounds is kept after its last change. 0 keeps it for ever.", 0, kCentury};
constinit const OptionSpec kSourceIdleTimeout{"table.exec.source.idle-timeout", kDuration, kJob, "0 ms",
    "A split with nothing to read for this long stops holding the watermark back. 0 means never.", 0, kCentury};
constinit const OptionSpec kCdcEventsDuplicate{"table.exec.source.cdc-events-duplicate", kSwitch, kJob, "false",
    "Whether a change log may repeat changes, which are then dropped by its primary key."};
constinit const OptionSpec kNotNullEnforcer{"table.exec.sink.not-null-enforcer", kChoice, kJob, "error",
    "What happens to a row with NULL for a sink's `NOT NULL` column.", 0, 0, "error|drop"};
constinit const OptionSpec kUpsertMaterialize{"table.exec.sink.upsert-materialize", kChoice, kJob, "auto",
    "Whether changes are put in order before a sink with a primary key. `auto` does so where they can cross.",
    0, 0, "auto|force|none"};

constinit const OptionSpec kCheckpointInterval{"execution.checkpointing.interval", kDuration, kJob, "10 s",
    "The time between checkpoints. With 0, the only one is at the job's end.", 0, kCentury};
constinit const OptionSpec kCheckpointDir{"execution.checkpointing.dir", kText, kJob, "",
    "A directory that the coordinator and all workers can reach. By default, one in the coordinator's `--data-dir`.",
    0, 0, {}, "state.checkpoints.dir"};
constinit const OptionSpec kCheckpointTimeout{"execution.checkpointing.timeout", kDuration, kJob, "10 min",
    "A checkpoint that takes longer has failed.", 1, kCentury};
constinit const OptionSpec kCheckpointMinPause{"execution.checkpointing.min-pause", kDuration, kJob, "0 ms",
    "The least time from the end of one checkpoint to the start of the next.", 0, kCentury};
constinit const OptionSpec kCheckpointsRetained{"execution.checkpointing.num-retained", kInteger, kJob, "1",
    "How many completed checkpoints are kept.", 1, 1000, {}, "state.checkpoints.num-retained"};
constinit const OptionSpec kTolerableCheckpointFailures{"execution.checkpointing.tolerable-failed-checkpoints",
    kInteger, kJob, "3", "How many checkpoints in a row may fail before the job restarts.", 0, INT32_MAX};
constinit const OptionSpec kCheckpointRetention{"execution.checkpointing.externalized-checkpoint-retention",
    kChoice, kJob, "delete_on_cancellation", "Whether checkpoints outlive a job that was cancelled or failed.", 0, 0,
    "delete_on_cancellation|retain_on_cancellation|no_externalized_checkpoints"};
constinit const OptionSpec kRestoreOlderCheckpoint{"execution.checkpointing.fall-back-to-older", kSwitch, kJob, "false",
    "Whether an older checkpoint may stand in for a damaged one. This can repeat committed output."};

constinit const OptionSpec kRestartStrategy{"restart-strategy.type", kChoice, kJob, "exponential-delay",
    "When a failed job starts again.", 0, 0,
    "exponential-delay|exponentialdelay|fixed-delay|fixeddelay|failure-rate|failurerate|none|off|disable",
    "restart-strategy"};
constinit const OptionSpec kFixedDelayAttempts{"restart-strategy.fixed-delay.attempts", kInteger, kJob, "1",
    "How often `fixed-delay` restarts a job.", 0, INT32_MAX};
constinit const OptionSpec kFixedDelay{"restart-strategy.fixed-delay.delay", kDuration, kJob, "1 s",
    "The wait before each restart under `fixed-delay`.", 0, kCentury};
constinit const OptionSpec kExponentialInitialBackoff{"restart-strategy.exponential-delay.initial-backoff",
    kDuration, kJob, "1 s", "The wait before the second restart in a row. The first is immediate.", 0, kCentury};
constinit const OptionSpec kExponentialMaxBackoff{"restart-strategy.exponential-delay.max-backoff",
    kDuration, kJob, "1 min", "The longest wait before a restart.", 0, kCentury};
constinit const OptionSpec kExponentialMultiplier{"restart-strategy.exponential-delay.backoff-multiplier",
    kNumber, kJob, "1.5", "The factor by which the wait grows.", 1, 1000};
constinit const OptionSpec kExponentialAttempts{"restart-strategy.exponential-delay.attempts-before-reset-backoff",
    kInteger, kJob, "2147483647", "How often a job restarts without completing a checkpoint.", 0, INT32_MAX};
constinit const OptionSpec kFailureRateMaxFailures{"restart-strategy.failure-rate.max-failures-per-interval",
    kInteger, kJob, "1", "How many failures `failure-rate` tolerates in its interval.", 0, INT32_MAX};
constinit const OptionSpec kFailureRateInterval{"restart-strategy.failure-rate.failure-rate-interval",
    kDuration, kJob, "1 min", "The interval over which `failure-rate` counts.", 1, kCentury};
constinit const OptionSpec kFailureRateDelay{"restart-strategy.failure-rate.delay", kDuration, kJob, "1 s",
    "The wait before each restart under `failure-rate`.", 0, kCentury};

constinit const OptionSpec kHeartbeatInterval{"heartbeat.interval", kDuration, kCoordinator, "500 ms",
    "How often workers report, which is also how fresh a job's status is.", 1, kCentury};
constinit const OptionSpec kHeartbeatTimeout{"heartbeat.timeout", kDuration, kCoordinator, "10 s",
    "A worker that is silent for this long counts as dead. A closed connection counts at once.", 1, kCentury};
constinit const OptionSpec kClientTimeout{"client.heartbeat.timeout", kDuration, kJob, "1 min",
    "An attached job is cancelled once its client has been gone for this long.", 1, kCentury};
constinit const OptionSpec kLogLevel{"log.level", kChoice, kDaemon, "info",
    "The least severity that is logged.", 0, 0, "debug|info|warning|error|off"};

constinit const OptionSpec kStateMemory{"state.memory", kBytes, kWorker, "1gb",
    "Memory for keyed state, over all tasks of a worker. What does not fit goes to RocksDB."};
constinit const OptionSpec kNetworkMemory{"network.memory", kBytes, kWorker, "1gb",
    "The most memory for rows between tasks, over all tasks of a worker.", 1024};
constinit const OptionSpec kBufferSize{"taskmanager.memory.segment-size", kBytes, kWorker, "256kb",
    "The size of a network buffer, the same on all workers. Unless set, it falls to 16kb with a small "
    "`network.memory`. A larger row travels alone.", 256, 64 << 20};
constinit const OptionSpec kBuffersPerChannel{"taskmanager.network.memory.buffers-per-channel", kInteger, kWorker, "2",
    "Buffers that each input channel keeps, as far as there are any. One is always reserved.", 0, 1024};
constinit const OptionSpec kFloatingBuffersPerGate{"taskmanager.network.memory.floating-buffers-per-gate",
    kInteger, kWorker, "16", "Further buffers that a task lends to input channels with a backlog.", 0, 65536};
constinit const OptionSpec kMaxBuffersPerChannel{"taskmanager.network.memory.max-buffers-per-channel",
    kInteger, kWorker, "10", "The most buffers that wait in one output channel.", 1, 65536};
constinit const OptionSpec kWorkerHost{"worker.host", kText, kWorker, "127.0.0.1",
    "The address on which a worker listens, and under which other workers reach it."};
constinit const OptionSpec kWorkerDataPort{"worker.data-port", kInteger, kWorker, "0",
    "The port for rows from other workers. 0 takes a free one.", 0, 65535};
constinit const OptionSpec kWorkerRpcPort{"worker.rpc-port", kInteger, kWorker, "0",
    "The port of a worker's gRPC health and reflection services. 0 takes a free one.", 0, 65535};

constinit const OptionSpec kDrillCrashAfterRows{"drill.crash-after-rows", kInteger, kJob, "0",
    "Rehearses recovery once: a source subtask that has read this many rows waits for a checkpoint, reads on, and "
    "fails. 0 means never."};
constinit const OptionSpec kDrillRestartParallelism{"drill.restart-parallelism", kInteger, kJob, "0",
    "The parallelism after a restart, to rehearse rescaling. 0 keeps it.", 0, kMostKeyGroups};
// clang-format on

}  // namespace opt

std::span<const OptionSpec* const> AllOptions() {
  using namespace opt;
  // clang-format off
  static constexpr std::array kAll = {
      &kParallelism, &kMaxParallelism, &kJobName, &kOperatorChaining, &kRuntimeMode, &kBatchRows, &kBufferTimeout,
      &kLocalTimeZone, &kStateTtl, &kSourceIdleTimeout, &kCdcEventsDuplicate, &kNotNullEnforcer, &kUpsertMaterialize,
      &kCheckpointInterval, &kCheckpointDir, &kCheckpointTimeout, &kCheckpointMinPause, &kCheckpointsRetained,
      &kTolerableCheckpointFailures, &kCheckpointRetention, &kRestoreOlderCheckpoint,
      &kRestartStrategy, &kFixedDelayAttempts, &kFixedDelay, &kExponentialInitialBackoff, &kExponentialMaxBackoff,
      &kExponentialMultiplier, &kExponentialAttempts, &kFailureRateMaxFailures, &kFailureRateInterval,
      &kFailureRateDelay,
      &kHeartbeatInterval, &kHeartbeatTimeout, &kClientTimeout, &kLogLevel,
      &kStateMemory, &kNetworkMemory, &kBufferSize, &kBuffersPerChannel, &kFloatingBuffersPerGate,
      &kMaxBuffersPerChannel, &kWorkerHost, &kWorkerDataPort, &kWorkerRpcPort,
      &kDrillCrashAfterRows, &kDrillRestartParallelism,
  };
  // clang-format on
  return kAll;
}

}  // namespace weir
