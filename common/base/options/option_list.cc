#include "common/base/options/option_list.h"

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
    "The most rows in a batch, or one more to keep an update whole.", 1, 65536};
constinit const OptionSpec kBufferTimeout{"execution.buffer-timeout.interval", kDuration, kJob, "100 ms",
    "How long a busy task may keep rows in a buffer that is not full. An idle one sends them at once.",
    0, kCentury, {}, "execution.buffer-timeout"};

constinit const OptionSpec kLocalTimeZone{"table.local-time-zone", kTimeZone, kJob, "default",
    "The zone in which `TIMESTAMP_LTZ` values are shown and cut into windows. `default` is that of the state which "
    "the job takes over, or else the client's."};
constinit const OptionSpec kOverflow{"table.exec.overflow", kChoice, kJob, "error",
    "For a result that does not fit its type. `wrap` is Flink's rule: integers wrap, and decimals become NULL.",
    0, 0, "error|wrap"};
constinit const OptionSpec kDeadLetters{"dead-letter.path", kText, kJob, "",
    "A directory for [bad rows](dead-letters.md), for which none of the job's tables names one."};
constinit const OptionSpec kColumnExpansion{"table.column-expansion-strategy", kText, kJob, "",
    "What `*` leaves out: `EXCLUDE_ALIASED_VIRTUAL_METADATA_COLUMNS` (those with `FROM`), "
    "`EXCLUDE_DEFAULT_VIRTUAL_METADATA_COLUMNS` (those without), or both with `;` between.",
    0, 0, "exclude_aliased_virtual_metadata_columns|exclude_default_virtual_metadata_columns"};
constinit const OptionSpec kStateTtl{"table.exec.state.ttl", kDuration, kJob, "0 ms",
    "How long state that no watermark bounds is kept after its last change. 0 keeps it for ever.", 0, kCentury};
constinit const OptionSpec kSourceIdleTimeout{"table.exec.source.idle-timeout", kDuration, kJob, "0 ms",
    "A split with nothing to read for this long stops holding the watermark back. 0 means never.", 0, kCentury};
constinit const OptionSpec kCdcEventsDuplicate{"table.exec.source.cdc-events-duplicate", kSwitch, kJob, "true",
    "Whether a change log is put in order by its primary key. `false` saves that state, and needs a log of whole rows "
    "that repeats nothing."};
constinit const OptionSpec kNotNullEnforcer{"table.exec.sink.not-null-enforcer", kChoice, kJob, "error",
    "What happens to a row with NULL for a sink's `NOT NULL` column.", 0, 0, "error|drop"};
constinit const OptionSpec kTypeLengthEnforcer{"table.exec.sink.type-length-enforcer", kChoice, kJob, "ignore",
    "What happens to a string that does not have the length of a sink's column.", 0, 0, "ignore|trim_pad|error"};
constinit const OptionSpec kNestedConstraintEnforcer{"table.exec.sink.nested-constraint-enforcer", kChoice, kJob,
    "ignore", "Whether `NOT NULL` and lengths are also enforced within rows, or within arrays and maps too.",
    0, 0, "ignore|rows|rows_and_collections"};
constinit const OptionSpec kUpsertMaterialize{"table.exec.sink.upsert-materialize", kChoice, kJob, "auto",
    "Whether changes are put in order before a sink with a primary key. `auto` does so where they can cross.",
    0, 0, "auto|force|none"};
constinit const OptionSpec kSplitDistinct{"table.optimizer.distinct-agg.split.enabled", kSwitch, kJob, "false",
    "Whether the `DISTINCT` values of a `GROUP BY` are spread over all subtasks, for few groups with many values."};

constinit const OptionSpec kCheckpointInterval{"execution.checkpointing.interval", kDuration, kJob, "10 s",
    "The time between checkpoints. With 0, the only one is at the job's end. If it is not set, a job whose rows "
    "for Kafka or PostgreSQL wait for checkpoints takes one every second.", 0, kCentury};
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

constinit const OptionSpec kUnalignedCheckpoints{"execution.checkpointing.unaligned.enabled", kSwitch, kJob, "false",
    "Whether barriers may overtake rows that wait between tasks, which the checkpoint then stores.",
    0, 1, {}, "execution.checkpointing.unaligned"};
constinit const OptionSpec kAlignedCheckpointTimeout{"execution.checkpointing.aligned-checkpoint-timeout",
    kDuration, kJob, "0 ms", "How long after a checkpoint's start its barriers begin to overtake, if they may.",
    0, kCentury, {}, "execution.checkpointing.alignment-timeout"};
constinit const OptionSpec kSavepointDir{"execution.checkpointing.savepoint-dir", kText, kJob, "",
    "Where savepoints go if the command names no place. By default, into the checkpoint directory.",
    0, 0, {}, "state.savepoints.dir"};
constinit const OptionSpec kSavepointPath{"execution.state-recovery.path", kText, kJob, "",
    "The savepoint that a new job starts from. `--from-savepoint` sets it.", 0, 0, {}, "execution.savepoint.path"};
constinit const OptionSpec kAllowDroppedState{"execution.state-recovery.ignore-unclaimed-state", kSwitch, kJob, "false",
    "Whether a job may take over state although that loses some or leaves wrong results. `--allow-dropped-state` "
    "sets it.",
    0, 1, {}, "execution.savepoint.ignore-unclaimed-state"};

constinit const OptionSpec kSchedulerMode{"scheduler-mode", kChoice, kJob, "default",
    "A `reactive` job takes the slots that other jobs leave, and follows workers as they join and leave.",
    0, 0, "default|reactive"};
constinit const OptionSpec kResourceStabilization{"jobmanager.adaptive-scheduler.resource-stabilization-timeout",
    kDuration, kJob, "1 s", "How long a reactive job waits for further workers before it takes new slots.", 0, kCentury,
    {}, "jobmanager.adaptive-scheduler.executing.resource-stabilization-timeout"};
constinit const OptionSpec kAutoscaler{"job.autoscaler.enabled", kSwitch, kJob, "false",
    "Whether the parallelism follows the load.", 0, 1, {}, "kubernetes.operator.job.autoscaler.enabled"};
constinit const OptionSpec kScalingMin{"job.autoscaler.vertex.min-parallelism", kInteger, kJob, "1",
    "The lowest parallelism of an autoscaled or reactive job.", 1, kMostKeyGroups};
constinit const OptionSpec kScalingMax{"job.autoscaler.vertex.max-parallelism", kInteger, kJob, "200",
    "The highest parallelism of an autoscaled or reactive job. `pipeline.max-parallelism` bounds it too.",
    1, kMostKeyGroups};
constinit const OptionSpec kTargetUtilization{"job.autoscaler.utilization.target", kNumber, kJob, "0.7",
    "The share of time that the busiest task should be busy after scaling.", 0, 1, {},
    "job.autoscaler.target.utilization"};
constinit const OptionSpec kUtilizationBoundary{"job.autoscaler.target.utilization.boundary", kNumber, kJob, "0.2",
    "How far from the target that share may be before the job is scaled.", 0, 1};
constinit const OptionSpec kScalingWindow{"job.autoscaler.metrics.window", kDuration, kJob, "30 s",
    "The time over which the load is measured.", 1, kCentury};
constinit const OptionSpec kScalingStabilization{"job.autoscaler.stabilization.interval", kDuration, kJob, "10 s",
    "How long after a start or a rescale the load is not measured.", 0, kCentury};
constinit const OptionSpec kCatchUpDuration{"job.autoscaler.catch-up.duration", kDuration, kJob, "5 min",
    "The time in which the sources' lag should be worked off. 0 only keeps it from growing.", 0, kCentury};
constinit const OptionSpec kScaleDownInterval{"job.autoscaler.scale-down.interval", kDuration, kJob, "1 min",
    "How long the load must stay low before the job is scaled down.",
    0, kCentury};

constinit const OptionSpec kRestartStrategy{"restart-strategy.type", kChoice, kJob, "exponential-delay",
    "When a failed job starts again.", 0, 0,
    "exponential-delay|exponentialdelay|fixed-delay|fixeddelay|failure-rate|failurerate|none|off|disable",
    "restart-strategy"};
constinit const OptionSpec kFixedDelayAttempts{"restart-strategy.fixed-delay.attempts", kInteger, kJob, "1",
    "How often `fixed-delay` restarts a job.", 0, INT32_MAX};
constinit const OptionSpec kFixedDelay{"restart-strategy.fixed-delay.delay", kDuration, kJob, "1 s",
    "The wait before each restart under `fixed-delay`.", 0, kCentury};
constinit const OptionSpec kTolerableCrashes{"restart-strategy.tolerable-crashes", kInteger, kJob, "0",
    "How many workers the job's own code may crash within an hour and still be restarted, under any strategy.",
    0, INT32_MAX};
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
constinit const OptionSpec kHaType{"high-availability.type", kChoice, kCoordinator, "none",
    "With `etcd`, coordinators elect a leader, and the others stand by.", 0, 0, "none|etcd", "high-availability"};
constinit const OptionSpec kHaStorageDir{"high-availability.storageDir", kText, kCoordinator, "",
    "Where the leader keeps jobs, and by default checkpoints. All coordinators and workers must reach it."};
constinit const OptionSpec kHaClusterId{"high-availability.cluster-id", kText, kCoordinator, "default",
    "Tells apart the clusters that share an etcd or a storage directory."};
constinit const OptionSpec kHaEndpoints{"high-availability.etcd.endpoints", kText, kCoordinator, "",
    "The client URLs of etcd's members, with commas between them."};
constinit const OptionSpec kHaLeaseDuration{"high-availability.etcd.lease-duration", kDuration, kCoordinator, "5 s",
    "A leader that etcd has not heard from for this long is replaced.", 2000, 3'600'000};
constinit const OptionSpec kHaCaFile{"high-availability.etcd.ssl.ca-file", kText, kCoordinator, "",
    "A PEM file of the authorities that sign etcd's certificates. By default, the system's are trusted."};
constinit const OptionSpec kHaCertificateFile{"high-availability.etcd.ssl.certificate-file", kText, kCoordinator, "",
    "A PEM file of the certificate that a coordinator shows to etcd."};
constinit const OptionSpec kHaKeyFile{"high-availability.etcd.ssl.key-file", kText, kCoordinator, "",
    "A PEM file of that certificate's private key."};
constinit const OptionSpec kHaUser{"high-availability.etcd.username", kText, kCoordinator, "",
    "The user that a coordinator logs in to etcd as. Without one, etcd takes the common name of its certificate."};
constinit const OptionSpec kHaPassword{"high-availability.etcd.password", kText, kCoordinator, "",
    "That user's password, best written as `${env:NAME}` or `${file:/path}`."};
constinit const OptionSpec kClientTimeout{"client.heartbeat.timeout", kDuration, kJob, "1 min",
    "An attached job is cancelled once its client has been gone for this long.", 1, kCentury};
constinit const OptionSpec kMaxJobs{"jobs.max-unfinished", kInteger, kCoordinator, "1000",
    "How many jobs may run or wait for slots. Further ones are refused.", 1, INT32_MAX};
constinit const OptionSpec kLogLevel{"log.level", kChoice, kDaemon, "info",
    "The least severity that is logged.", 0, 0, "debug|info|warning|error|off"};
constinit const OptionSpec kLogFormat{"log.format", kChoice, kDaemon, "text",
    "With `json`, each line is an object with `time`, `level` and `message`, and `job` and `task` where they apply.",
    0, 0, "text|json"};

constinit const OptionSpec kCredentialsDir{"security.credentials-dir", kText, kDaemon, "",
    "A directory of certificates and tokens, which every port then asks for. `--credentials` sets it."};
constinit const OptionSpec kMutualTls{"security.mutual-tls", kSwitch, kDaemon, "false",
    "Whether callers must show a certificate as well as a token."};
constinit const OptionSpec kInsecure{"security.insecure", kSwitch, kDaemon, "false",
    "Whether a daemon without credentials obeys every user, and may listen beyond loopback. `--insecure` sets it."};
constinit const OptionSpec kAllowedHosts{"security.http.allowed-hosts", kText, kDaemon, "",
    "Further host names, with commas between them, under which `--http` answers without credentials."};
constinit const OptionSpec kMaxConnections{"security.max-connections", kInteger, kDaemon, "4096",
    "The most connections to each port, or a quarter of the open files that the process may have, if that is less.",
    1, INT32_MAX};

constinit const OptionSpec kResultMode{"sql-client.execution.result-mode", kChoice, kClient, "table",
    "On a terminal, `table` updates a result in place, and the others print each change.",
    0, 0, "table|changelog|tableau"};
constinit const OptionSpec kDmlSync{"table.dml-sync", kSwitch, kClient, "false",
    "Whether `weir sql` on a cluster waits for an `INSERT`, and `weir submit --detach` for an endless one that other "
    "jobs follow."};

constinit const OptionSpec kWorkerMemory{"worker.memory", kBytes, kWorker, "",
    "The memory that a worker shares out. By default, the limit of its cgroup, or else half of the machine's.",
    64 << 20, INT64_MAX, {}, "taskmanager.memory.process.size"};
constinit const OptionSpec kStateMemory{"state.memory", kBytes, kWorker, "",
    "Memory for keyed state, over all tasks of a worker. What does not fit goes to disk. By default, 40% of "
    "`worker.memory`."};
constinit const OptionSpec kNetworkMemory{"network.memory", kBytes, kWorker, "",
    "The most memory for rows between tasks, over all tasks of a worker. By default, 15% of `worker.memory`, up to 1gb.",
    1024};
constinit const OptionSpec kBufferSize{"taskmanager.memory.segment-size", kBytes, kWorker, "256kb",
    "The size of a network buffer. Unless it is set, a job's buffers are at most a 256th of the free `network.memory`, "
    "and at least 4kb. A larger row travels alone.", 256, 64 << 20};
constinit const OptionSpec kBuffersPerChannel{"taskmanager.network.memory.buffers-per-channel", kInteger, kWorker, "2",
    "Buffers that each input channel keeps, as far as there are any. One is always reserved.", 0, 1024};
constinit const OptionSpec kFloatingBuffersPerGate{"taskmanager.network.memory.floating-buffers-per-gate",
    kInteger, kWorker, "16", "Further buffers that a task lends to input channels with a backlog.", 0, 65536};
constinit const OptionSpec kMaxBuffersPerChannel{"taskmanager.network.memory.max-buffers-per-channel",
    kInteger, kWorker, "10", "The most buffers that wait in one output channel.", 1, 65536};
constinit const OptionSpec kMaxOverdraftBuffers{"taskmanager.network.memory.max-overdraft-buffers-per-gate",
    kInteger, kWorker, "20", "Further buffers that a task may fill to get to an unaligned barrier.", 0, 65536};
constinit const OptionSpec kDebloat{"taskmanager.network.memory.buffer-debloat.enabled", kSwitch, kWorker, "true",
    "Whether buffers shrink before a slow task, so that the rows that wait for it are bounded by time."};
constinit const OptionSpec kDebloatTarget{"taskmanager.network.memory.buffer-debloat.target", kDuration, kWorker, "1 s",
    "How long a task should need for all the rows that wait for it.", 1, 3'600'000};
constinit const OptionSpec kDebloatPeriod{"taskmanager.network.memory.buffer-debloat.period", kDuration, kWorker,
    "200 ms", "The busy time over which a task's speed is sampled.", 1, 3'600'000};
constinit const OptionSpec kDebloatSamples{"taskmanager.network.memory.buffer-debloat.samples", kInteger, kWorker, "20",
    "How many of the latest samples make a task's speed.", 1, 10'000};
constinit const OptionSpec kWorkerHost{"worker.host", kText, kWorker, "127.0.0.1",
    "The address on which a worker listens, and under which other workers reach it."};
constinit const OptionSpec kWorkerDataPort{"worker.data-port", kInteger, kWorker, "0",
    "The port for rows from other workers. 0 takes a free one.", 0, 65535};
constinit const OptionSpec kWorkerRpcPort{"worker.rpc-port", kInteger, kWorker, "0",
    "The port of a worker's gRPC health and reflection services. 0 takes a free one.", 0, 65535};
constinit const OptionSpec kDrainTimeout{"worker.drain-timeout", kDuration, kWorker, "25 s",
    "How long a worker that got SIGTERM waits for its jobs to checkpoint and leave. With 0, it exits at once.",
    0, kCentury};

constinit const OptionSpec kS3Endpoint{"s3.endpoint", kText, kDaemon, "",
    "The URL of the S3 server. By default `AWS_ENDPOINT_URL_S3`, `AWS_ENDPOINT_URL`, or else Amazon's.",
    0, 0, {}, "fs.s3a.endpoint|s3a.endpoint|presto.s3.endpoint"};
constinit const OptionSpec kS3Region{"s3.endpoint.region", kText, kDaemon, "",
    "The region that requests are signed for. By default `AWS_REGION`, or else the one that the server names.",
    0, 0, {}, "s3.region|fs.s3a.endpoint.region"};
constinit const OptionSpec kS3PathStyle{"s3.path.style.access", kSwitch, kDaemon, "false",
    "Whether the bucket is named in the URL's path, not in its host. It always is for an IP address or `localhost`.",
    0, 1, {}, "s3.path-style-access|fs.s3a.path.style.access|presto.s3.path-style-access"};
constinit const OptionSpec kS3Tls{"s3.connection.ssl.enabled", kSwitch, kDaemon, "true",
    "Whether an endpoint without a scheme means `https`.", 0, 1, {}, "s3.ssl.enabled|fs.s3a.connection.ssl.enabled"};
constinit const OptionSpec kS3CaFile{"s3.ca-file", kText, kDaemon, "",
    "A PEM file of the authorities to trust for S3. By default `AWS_CA_BUNDLE`, or else the system's."};
constinit const OptionSpec kS3AccessKey{"s3.access-key", kText, kDaemon, "",
    "The access key. By default, credentials are found as AWS's SDKs find them.",
    0, 0, {}, "s3.access.key|fs.s3a.access.key|presto.s3.access-key"};
constinit const OptionSpec kS3SecretKey{"s3.secret-key", kText, kDaemon, "",
    "The secret key that goes with `s3.access-key`.", 0, 0, {}, "s3.secret.key|fs.s3a.secret.key|presto.s3.secret-key"};
constinit const OptionSpec kS3SessionToken{"s3.session-token", kText, kDaemon, "",
    "The token that goes with a temporary `s3.access-key`.", 0, 0, {}, "s3.session.token|fs.s3a.session.token"};
constinit const OptionSpec kS3Anonymous{"s3.anonymous", kSwitch, kDaemon, "false",
    "Whether requests go unsigned, as public buckets allow."};
constinit const OptionSpec kS3PartSize{"s3.upload.min.part.size", kBytes, kDaemon, "5mb",
    "A larger file is uploaded in parts of this size. Each file that is being written holds one part in memory.",
    5 << 20, 1 << 30, {}, "s3.multipart.size|fs.s3a.multipart.size"};
constinit const OptionSpec kS3RetryLimit{"s3.retry.limit", kInteger, kDaemon, "7",
    "How often a request to S3 is repeated, after waits that double from 0.1 s to 5 s.",
    0, 1000, {}, "fs.s3a.retry.limit"};

constinit const OptionSpec kDrillCrashAfterRows{"drill.crash-after-rows", kInteger, kJob, "0",
    "Rehearses recovery once: a source subtask that has read this many rows waits for a checkpoint, reads on, and "
    "fails. 0 means never."};
constinit const OptionSpec kDrillRestartParallelism{"drill.restart-parallelism", kInteger, kJob, "0",
    "The parallelism after a restart, to rehearse rescaling. 0 keeps it.", 0, kMostKeyGroups};
constinit const OptionSpec kDrillCheckRetractions{"drill.check-retractions", kSwitch, kJob, "false",
    "Keeps every row that an operator emits, and fails the job if one is retracted before it was added."};
constinit const OptionSpec kDrillFetchDelay{"drill.fetch-delay", kDuration, kJob, "0 ms",
    "Rehearses a restore from slow storage: no state file is at hand, and the background waits this long before it "
    "fetches each."};
// clang-format on

}  // namespace opt

std::span<const OptionSpec* const> AllOptions() {
  using namespace opt;
  // clang-format off
  static constexpr std::array kAll = {
      &kParallelism, &kMaxParallelism, &kJobName, &kOperatorChaining, &kRuntimeMode, &kBatchRows, &kBufferTimeout,
      &kLocalTimeZone, &kOverflow, &kDeadLetters, &kColumnExpansion, &kStateTtl, &kSourceIdleTimeout,
      &kCdcEventsDuplicate,
      &kNotNullEnforcer, &kTypeLengthEnforcer, &kNestedConstraintEnforcer, &kUpsertMaterialize, &kSplitDistinct,
      &kCheckpointInterval, &kCheckpointDir, &kCheckpointTimeout, &kCheckpointMinPause, &kCheckpointsRetained,
      &kTolerableCheckpointFailures, &kCheckpointRetention, &kRestoreOlderCheckpoint,
      &kUnalignedCheckpoints, &kAlignedCheckpointTimeout,
      &kSavepointDir, &kSavepointPath, &kAllowDroppedState,
      &kSchedulerMode, &kResourceStabilization, &kAutoscaler, &kScalingMin, &kScalingMax, &kTargetUtilization,
      &kUtilizationBoundary, &kScalingWindow, &kScalingStabilization, &kCatchUpDuration, &kScaleDownInterval,
      &kRestartStrategy, &kTolerableCrashes,
      &kFixedDelayAttempts, &kFixedDelay, &kExponentialInitialBackoff, &kExponentialMaxBackoff,
      &kExponentialMultiplier, &kExponentialAttempts, &kFailureRateMaxFailures, &kFailureRateInterval,
      &kFailureRateDelay,
      &kHeartbeatInterval, &kHeartbeatTimeout,
      &kHaType, &kHaStorageDir, &kHaClusterId, &kHaEndpoints, &kHaLeaseDuration,
      &kHaCaFile, &kHaCertificateFile, &kHaKeyFile, &kHaUser, &kHaPassword,
      &kClientTimeout, &kMaxJobs, &kLogLevel, &kLogFormat,
      &kCredentialsDir, &kMutualTls, &kInsecure, &kAllowedHosts, &kMaxConnections, &kResultMode, &kDmlSync,
      &kWorkerMemory, &kStateMemory, &kNetworkMemory, &kBufferSize, &kBuffersPerChannel, &kFloatingBuffersPerGate,
      &kMaxBuffersPerChannel,
      &kMaxOverdraftBuffers, &kDebloat, &kDebloatTarget, &kDebloatPeriod, &kDebloatSamples,
      &kWorkerHost, &kWorkerDataPort, &kWorkerRpcPort, &kDrainTimeout,
      &kS3Endpoint, &kS3Region, &kS3PathStyle, &kS3Tls, &kS3CaFile, &kS3AccessKey, &kS3SecretKey, &kS3SessionToken,
      &kS3Anonymous, &kS3PartSize, &kS3RetryLimit,
      &kDrillCrashAfterRows, &kDrillRestartParallelism, &kDrillCheckRetractions, &kDrillFetchDelay,
  };
  // clang-format on
  return kAll;
}

}  // namespace weir
