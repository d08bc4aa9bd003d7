// Every option. common/base/options/option_list.cc gives each its key, default and help.
#pragma once

#include "common/base/options/options.h"

namespace weir::opt {

extern const OptionSpec kParallelism;
extern const OptionSpec kMaxParallelism;
extern const OptionSpec kJobName;
extern const OptionSpec kOperatorChaining;
extern const OptionSpec kRuntimeMode;
extern const OptionSpec kBatchRows;
extern const OptionSpec kBufferTimeout;

extern const OptionSpec kLocalTimeZone;
extern const OptionSpec kStateTtl;
extern const OptionSpec kSourceIdleTimeout;
extern const OptionSpec kCdcEventsDuplicate;
extern const OptionSpec kOverflow;
extern const OptionSpec kDeadLetters;
extern const OptionSpec kColumnExpansion;
extern const OptionSpec kNotNullEnforcer;
extern const OptionSpec kNestedConstraintEnforcer;
extern const OptionSpec kTypeLengthEnforcer;
extern const OptionSpec kUpsertMaterialize;
extern const OptionSpec kSplitDistinct;

extern const OptionSpec kCheckpointInterval;
extern const OptionSpec kCheckpointDir;
extern const OptionSpec kCheckpointTimeout;
extern const OptionSpec kCheckpointMinPause;
extern const OptionSpec kCheckpointsRetained;
extern const OptionSpec kTolerableCheckpointFailures;
extern const OptionSpec kCheckpointRetention;
extern const OptionSpec kRestoreOlderCheckpoint;

extern const OptionSpec kUnalignedCheckpoints;
extern const OptionSpec kAlignedCheckpointTimeout;
extern const OptionSpec kSavepointDir;
extern const OptionSpec kSavepointPath;
extern const OptionSpec kAllowDroppedState;

extern const OptionSpec kSchedulerMode;
extern const OptionSpec kResourceStabilization;
extern const OptionSpec kAutoscaler;
extern const OptionSpec kScalingMin;
extern const OptionSpec kScalingMax;
extern const OptionSpec kTargetUtilization;
extern const OptionSpec kUtilizationBoundary;
extern const OptionSpec kScalingWindow;
extern const OptionSpec kScalingStabilization;
extern const OptionSpec kCatchUpDuration;
extern const OptionSpec kScaleDownInterval;

extern const OptionSpec kRestartStrategy;
extern const OptionSpec kFixedDelayAttempts;
extern const OptionSpec kFixedDelay;
extern const OptionSpec kTolerableCrashes;
extern const OptionSpec kExponentialInitialBackoff;
extern const OptionSpec kExponentialMaxBackoff;
extern const OptionSpec kExponentialMultiplier;
extern const OptionSpec kExponentialAttempts;
extern const OptionSpec kFailureRateMaxFailures;
extern const OptionSpec kFailureRateInterval;
extern const OptionSpec kFailureRateDelay;

extern const OptionSpec kHeartbeatInterval;
extern const OptionSpec kHeartbeatTimeout;
extern const OptionSpec kHaType;
extern const OptionSpec kHaStorageDir;
extern const OptionSpec kHaClusterId;
extern const OptionSpec kHaEndpoints;
extern const OptionSpec kHaLeaseDuration;
extern const OptionSpec kHaCaFile;
extern const OptionSpec kHaCertificateFile;
extern const OptionSpec kHaKeyFile;
extern const OptionSpec kHaUser;
extern const OptionSpec kHaPassword;
extern const OptionSpec kClientTimeout;
extern const OptionSpec kMaxJobs;
extern const OptionSpec kLogLevel;
extern const OptionSpec kLogFormat;

extern const OptionSpec kCredentialsDir;
extern const OptionSpec kMutualTls;
extern const OptionSpec kInsecure;
extern const OptionSpec kAllowedHosts;
extern const OptionSpec kMaxConnections;

extern const OptionSpec kResultMode;
extern const OptionSpec kDmlSync;

extern const OptionSpec kWorkerMemory;
extern const OptionSpec kStateMemory;
extern const OptionSpec kNetworkMemory;
extern const OptionSpec kBufferSize;
extern const OptionSpec kBuffersPerChannel;
extern const OptionSpec kFloatingBuffersPerGate;
extern const OptionSpec kMaxBuffersPerChannel;
extern const OptionSpec kMaxOverdraftBuffers;
extern const OptionSpec kDebloat;
extern const OptionSpec kDebloatTarget;
extern const OptionSpec kDebloatPeriod;
extern const OptionSpec kDebloatSamples;
extern const OptionSpec kWorkerHost;
extern const OptionSpec kWorkerDataPort;
extern const OptionSpec kWorkerRpcPort;
extern const OptionSpec kDrainTimeout;

extern const OptionSpec kS3Endpoint;
extern const OptionSpec kS3Region;
extern const OptionSpec kS3PathStyle;
extern const OptionSpec kS3Tls;
extern const OptionSpec kS3CaFile;
extern const OptionSpec kS3AccessKey;
extern const OptionSpec kS3SecretKey;
extern const OptionSpec kS3SessionToken;
extern const OptionSpec kS3Anonymous;
extern const OptionSpec kS3PartSize;
extern const OptionSpec kS3RetryLimit;

extern const OptionSpec kDrillCrashAfterRows;
extern const OptionSpec kDrillRestartParallelism;
extern const OptionSpec kDrillCheckRetractions;
extern const OptionSpec kDrillFetchDelay;

}  // namespace weir::opt
