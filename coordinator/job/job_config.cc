#include "coordinator/job/job_config.h"

#include <algorithm>
#include <set>

#include "common/base/options/option_list.h"
#include "common/base/strings.h"
#include "common/connector/checkpoint_interval.h"
#include "common/data/type.h"
#include "common/data/vertices.h"
#include "common/storage/file_system.h"
#include "coordinator/evolution/identity.h"

namespace weir {
namespace {

constexpr size_t kMaxIdSize = 64;
// The planner's own limit is lower. This one is for graphs from other clients.
constexpr int kMaxGraphOperators = 10'000;

// Such names are safe in paths.
bool IsPlainName(std::string_view name) {
  return !name.empty() &&
         std::ranges::all_of(name, [](char c) { return (c >= 'a' && c <= 'z') || (c >= '0' && c <= '9') || c == '-'; });
}

Status CheckOperator(const v1::JobGraph& graph, uint32_t index, bool first_of_vertex) {
  const v1::Operator& op = graph.operators(index);
  const auto width = [&](const v1::Operator& of) { return SubtasksOf(graph.vertices(of.vertex()), UINT32_MAX); };
  if (op.spec_case() == v1::Operator::SPEC_NOT_SET) return InvalidArgument("its kind is unknown to this coordinator");
  if ((op.has_source() || op.has_values()) != op.inputs().empty()) {
    return InvalidArgument("sources have no inputs, and other operators have some");
  }
  if (op.has_values() && width(op) != 1) return InvalidArgument("constant rows need a singleton vertex");
  if (!first_of_vertex && op.inputs_size() != 1) return InvalidArgument("a chained operator has one input");
  for (const v1::Edge& edge : op.inputs()) {
    if (edge.from() >= index) return InvalidArgument("its input {} does not come before it", edge.from());
    if (!v1::Edge::Partitioning_IsValid(edge.partitioning())) return InvalidArgument("its partitioning is unknown");
    const v1::Operator& from = graph.operators(edge.from());
    const bool forward = edge.partitioning() == v1::Edge::FORWARD;
    if (!first_of_vertex && (!forward || from.vertex() != op.vertex())) {
      return InvalidArgument("a chained operator takes a forward edge from its own vertex");
    }
    if (forward && width(from) != width(op)) {
      return InvalidArgument("the ends of a forward edge differ in parallelism");
    }
    for (const uint32_t key : edge.keys()) {
      if (std::cmp_greater_equal(key, from.output_type().fields_size())) {
        return InvalidArgument("its key {} is not a column of its input", key);
      }
    }
    if (edge.has_to_all() &&
        (std::cmp_greater_equal(edge.to_all(), from.output_type().fields_size()) ||
         from.output_type().fields(edge.to_all()).type().id() != static_cast<uint32_t>(TypeId::kBoolean))) {
      return InvalidArgument("the column {} of its input, which sends rows to all, is no BOOLEAN", edge.to_all());
    }
  }
  return OkStatus();
}

Status CheckGraph(const v1::JobGraph& graph) {
  if (graph.operators().empty()) return InvalidArgument("it has no operators");
  if (graph.operators_size() > kMaxGraphOperators)
    return InvalidArgument("it has more than {} operators", kMaxGraphOperators);
  std::set<std::string_view> uids;
  std::set<uint32_t> vertices;
  for (int index = 0; index < graph.operators_size(); ++index) {
    const v1::Operator& op = graph.operators(index);
    if (!IsPlainName(op.uid()) || !uids.insert(op.uid()).second) {
      return InvalidArgument("operator {}: its uid {} is not unique and made of [a-z0-9-]", index, Quoted(op.uid()));
    }
    if (std::cmp_greater_equal(op.vertex(), graph.vertices_size())) {
      return InvalidArgument("operator {}: there is no vertex {}", index, op.vertex());
    }
    WEIR_RETURN_IF_ERROR(Annotate(CheckOperator(graph, index, vertices.insert(op.vertex()).second),
                                  fmt::format("operator {} ({})", index, op.uid())));
  }
  if (std::ssize(vertices) != graph.vertices_size()) return InvalidArgument("a vertex has no operators");
  return OkStatus();
}

RestartConfig RestartConfigOf(const Options& options) {
  using Strategy = RestartConfig::Strategy;
  const std::string type = options.Text(opt::kRestartStrategy);
  if (type.starts_with("fixed")) {
    return {.strategy = Strategy::kFixedDelay,
            .limit = options.Integer(opt::kFixedDelayAttempts),
            .delay = options.Integer(opt::kFixedDelay)};
  }
  if (type.starts_with("failure")) {
    return {.strategy = Strategy::kFailureRate,
            .limit = options.Integer(opt::kFailureRateMaxFailures),
            .delay = options.Integer(opt::kFailureRateDelay),
            .interval = options.Integer(opt::kFailureRateInterval)};
  }
  if (type.starts_with("exponential")) {
    return {.strategy = Strategy::kExponentialDelay,
            .limit = options.Integer(opt::kExponentialAttempts),
            .delay = options.Integer(opt::kExponentialInitialBackoff),
            .max_delay = options.Integer(opt::kExponentialMaxBackoff),
            .multiplier = options.Number(opt::kExponentialMultiplier)};
  }
  return {.strategy = Strategy::kNone};
}

CheckpointConfig CheckpointConfigOf(const v1::JobGraph& graph, const Options& options) {
  const std::string retention = options.Text(opt::kCheckpointRetention);
  return {.interval = CheckpointIntervalOf(graph, options),
          .min_pause = options.Integer(opt::kCheckpointMinPause),
          .timeout = options.Integer(opt::kCheckpointTimeout),
          .tolerable_failures = options.Integer(opt::kTolerableCheckpointFailures),
          .retained = options.Integer(opt::kCheckpointsRetained),
          .keep_when_canceled = retention == "retain_on_cancellation",
          .keep_when_failed = retention != "no_externalized_checkpoints",
          .restore_older = options.Switch(opt::kRestoreOlderCheckpoint)};
}

// `widest` is the most slots that the job can use.
StatusOr<ScalingConfig> ScalingConfigOf(const Options& options, uint32_t widest) {
  const bool reactive = options.Text(opt::kSchedulerMode) == "reactive";
  const bool autoscaled = options.Switch(opt::kAutoscaler);
  if (!reactive && !autoscaled) return ScalingConfig{.most = widest};
  if (reactive && autoscaled) {
    return InvalidArgument("a reactive job follows the workers, and so cannot also have {}: turn one of them off",
                           opt::kAutoscaler.key);
  }
  const int64_t least = options.Integer(opt::kScalingMin);
  for (const OptionSpec* bound : {&opt::kScalingMax, &opt::kMaxParallelism}) {
    if (least <= options.Integer(*bound)) continue;
    return InvalidArgument("{} is {}, which is above {}: lower the one or raise the other", opt::kScalingMin.key, least,
                           bound->key);
  }
  if (options.Number(opt::kTargetUtilization) <= 0) {
    return InvalidArgument("{} must be above 0", opt::kTargetUtilization.key);
  }
  return ScalingConfig{.mode = reactive ? ScalingConfig::Mode::kReactive : ScalingConfig::Mode::kAutoscaled,
                       .least = std::min<uint32_t>(least, widest),
                       .most = std::min<uint32_t>(options.Integer(opt::kScalingMax), widest),
                       .slot_stabilization = options.Integer(opt::kResourceStabilization),
                       .target = options.Number(opt::kTargetUtilization),
                       .boundary = options.Number(opt::kUtilizationBoundary),
                       .window = options.Integer(opt::kScalingWindow),
                       .stabilization = options.Integer(opt::kScalingStabilization),
                       .catch_up = options.Integer(opt::kCatchUpDuration),
                       .scale_down_interval = options.Integer(opt::kScaleDownInterval)};
}

// The directory that `option` names, or else `otherwise`.
StatusOr<std::string> PlaceOf(const Options& options, const OptionSpec& option, const std::string& otherwise) {
  std::string place = options.Text(option).empty() ? otherwise : options.Text(option);
  const Status usable = FileSystem::For(place).status();
  if (!usable.ok()) return InvalidArgument("{}: {}", option.key, Message(usable));
  return place;
}

}  // namespace

Status CheckId(std::string_view what, const std::string& id) {
  if (IsPlainName(id) && id.size() <= kMaxIdSize) return OkStatus();
  return InvalidArgument("the {} id {} is not 1 to {} of [a-z0-9-]", what, Quoted(id), kMaxIdSize);
}

StatusOr<Options> OptionsOf(const v1::JobGraph& graph) {
  StatusOr<Options> options = Options::From(graph.options());
  if (!options.ok()) return InvalidArgument("{}", Message(options.status()));
  return options;
}

bool IsNamedExplicitly(const v1::JobGraph& graph) {
  const auto name = graph.options().find(std::string(opt::kJobName.key));
  return name != graph.options().end() && !name->second.empty();
}

StatusOr<v1::SubmitRequest> Admit(v1::SubmitRequest request, const Options& defaults) {
  WEIR_RETURN_IF_ERROR(CheckId("job", request.job_id()));
  WEIR_RETURN_IF_ERROR(NameOperators(*request.mutable_graph()));
  WEIR_RETURN_IF_ERROR(Annotate(CheckGraph(request.graph()), "the job's graph is malformed"));
  WEIR_ASSIGN_OR_RETURN(const Options own, OptionsOf(request.graph()));
  auto& options = *request.mutable_graph()->mutable_options();
  for (const OptionSpec* option : AllOptions()) {
    if (option->scope == OptionScope::kJob && option != &opt::kJobName && !own.Has(*option) && defaults.Has(*option)) {
      options[std::string(option->key)] = defaults.values().find(option->key)->second;
    }
  }
  return request;
}

StatusOr<JobConfig> ConfigOf(const v1::SubmitRequest& request, const std::string& default_dir) {
  WEIR_ASSIGN_OR_RETURN(const Options options, OptionsOf(request.graph()));
  const int64_t first = request.parallelism() != 0 ? request.parallelism() : options.Integer(opt::kParallelism);
  const int64_t drill = options.Integer(opt::kDrillRestartParallelism);
  const int64_t key_groups = options.Integer(opt::kMaxParallelism);
  if (std::max(first, drill) > key_groups) {
    return InvalidArgument("the parallelism {} is above {}, which is {}: lower the one or raise the other",
                           std::max(first, drill), opt::kMaxParallelism.key, key_groups);
  }
  WEIR_ASSIGN_OR_RETURN(const std::string base, PlaceOf(options, opt::kCheckpointDir, default_dir));
  WEIR_ASSIGN_OR_RETURN(std::string savepoint_dir, PlaceOf(options, opt::kSavepointDir, base));
  const auto slots = [&](int64_t parallelism) {
    uint32_t most = 1;
    for (const v1::Vertex& vertex : request.graph().vertices()) most = std::max(most, SubtasksOf(vertex, parallelism));
    return most;
  };
  WEIR_ASSIGN_OR_RETURN(const ScalingConfig scaling, ScalingConfigOf(options, slots(key_groups)));
  const bool reactive = scaling.mode == ScalingConfig::Mode::kReactive;
  return JobConfig{.parallelism = reactive ? scaling.most : std::clamp(slots(first), scaling.least, scaling.most),
                   .drill_parallelism = drill != 0 ? slots(drill) : 0,
                   .scaling = scaling,
                   .key_groups = static_cast<uint32_t>(key_groups),
                   .checkpoint_dir = base + (base.ends_with('/') ? "" : "/") + request.job_id(),
                   .savepoint_dir = std::move(savepoint_dir),
                   .savepoint = options.Text(opt::kSavepointPath),
                   .checkpoints = CheckpointConfigOf(request.graph(), options),
                   .restarts = RestartConfigOf(options),
                   .tolerable_crashes = options.Integer(opt::kTolerableCrashes),
                   .client_timeout = options.Integer(opt::kClientTimeout)};
}

}  // namespace weir
