#include "client/cli/state_directory.h"

#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/io/zero_copy_stream_impl_lite.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <sstream>

#include "common/base/bytes.h"
#include "common/base/strings.h"
#include "common/connector/table.h"
#include "common/net/daemon.h"
#include "common/storage/file_system.h"

namespace weir {
namespace {

constexpr std::string_view kManifestMagic = "weir-state-dir";
constexpr int kManifestVersion = 1;

std::string HexHash(std::string_view bytes) { return fmt::format("{:016x}", HashBytes(bytes)); }

// Whether change logs are put in order is a matter of options, so the hash is of the plan in which none is.
std::vector<ScriptStep> StepsToHash(const LoadedScript& script) {
  const auto has_retractions = [](const ScriptStep& step) {
    return step.job && std::ranges::any_of(step.job->operators(), [&](const v1::Operator& op) {
             return std::ranges::any_of(op.inputs(), [&](const v1::Edge& edge) {
               return edge.updating() && step.job->operators(static_cast<int>(edge.from())).has_source();
             });
           });
  };
  if (std::ranges::none_of(script.steps, has_retractions)) return script.steps;
  const StatusOr<Script> plain =
      script.plan([](size_t /*step*/, const Options& /*options*/) { return Precedent{.orders_no_table = true}; });
  return plain.ok() ? plain->steps : script.steps;
}

// A job that has failed is told to set one of these, which must not cost it its state.
void ClearCures(v1::Operator& op) {
  constexpr auto kCures = std::to_array({kDeadLetterPath, "properties.auto.offset.reset", "properties.max.request.size",
                                         "sink.delivery-guarantee", "sink.on-missing-marker"});
  if (!op.has_source() && !op.has_sink()) return;
  op.clear_set_aside_path();
  v1::Table& table = op.has_source() ? *op.mutable_source()->mutable_table() : *op.mutable_sink()->mutable_table();
  for (const char* key : kCures) table.mutable_options()->erase(key);
}

std::string PlanHash(const LoadedScript& script) {
  std::string bytes;
  {
    google::protobuf::io::StringOutputStream sink(&bytes);
    google::protobuf::io::CodedOutputStream stream(&sink);
    stream.SetSerializationDeterministic(true);
    for (const ScriptStep& step : StepsToHash(script)) {
      stream.WriteVarint32(step.job ? step.job->operators_size() : 0);
      if (!step.job) continue;
      for (v1::Operator op : step.job->operators()) {
        // Options decide these two, and state does not depend on them.
        op.clear_vertex();
        op.clear_state_ttl_ms();
        ClearCures(op);
        op.SerializeToCodedStream(&stream);
      }
    }
  }
  return HexHash(bytes);
}

}  // namespace

StatusOr<StateDirectory> StateDirectory::Open(const std::string& path, const LoadedScript& script) {
  if (path.find("://") != std::string::npos) return Unsupported("{} is not a local path", Quoted(path));
  StateDirectory state;
  WEIR_ASSIGN_OR_RETURN(state.lock_, LockDirectory(path));
  std::error_code error;
  state.path_ = std::filesystem::canonical(path, error);
  if (error) return SystemError(error.value(), "resolve", path);
  WEIR_ASSIGN_OR_RETURN(FileSystem* const files, FileSystem::For(state.path_));

  const StatusOr<std::string> manifest = files->ReadAll(state.ManifestPath());
  if (manifest.ok()) {
    WEIR_RETURN_IF_ERROR(state.Parse(*manifest));
    return state;
  }
  if (!absl::IsNotFound(manifest.status())) return manifest.status();
  for (const std::string_view name : {"coordinator", "worker"}) {
    if (!files->Stat(fmt::format("{}/{}", state.path_, name)).ok()) continue;
    return FailedPrecondition("'{}' is missing, though '{}' is there: name a new directory to start afresh",
                              state.ManifestPath(), name);
  }
  state.run_ = RandomHex(16);
  WEIR_RETURN_IF_ERROR(state.Reassign(script));
  return state;
}

std::string StateDirectory::JobId(size_t step) const { return fmt::format("{}-{}", run_, step + 1); }

bool StateDirectory::BelongsTo(const LoadedScript& script) const {
  return text_hash_ == HexHash(script.text) || plan_hash_ == PlanHash(script);
}

Status StateDirectory::Reassign(const LoadedScript& script) {
  text_hash_ = HexHash(script.text);
  plan_hash_ = PlanHash(script);
  return Save();
}

Status StateDirectory::RecordFinished(size_t step) {
  next_step_ = step + 1;
  return Save();
}

std::string StateDirectory::Manifest() const {
  const std::string body = fmt::format("{} {}\nrun {}\ntext {}\nplan {}\nnext-step {}\n", kManifestMagic,
                                       kManifestVersion, run_, text_hash_, plan_hash_, next_step_);
  return fmt::format("{}checksum {}\n", body, HexHash(body));
}

Status StateDirectory::Parse(const std::string& manifest) {
  std::istringstream words(manifest);
  std::string magic;
  std::string label;
  int version = 0;
  words >> magic >> version >> label >> run_ >> label >> text_hash_ >> label >> plan_hash_ >> label >> next_step_;
  if (magic == kManifestMagic && version > kManifestVersion) {
    return Unsupported("'{}' has format version {}, and this Weir reads version {}", ManifestPath(), version,
                       kManifestVersion);
  }
  if (manifest != Manifest()) return DataLoss("'{}' is damaged: name a new directory to start afresh", ManifestPath());
  return OkStatus();
}

Status StateDirectory::Save() const {
  WEIR_ASSIGN_OR_RETURN(FileSystem* const files, FileSystem::For(path_));
  return files->WriteAtomically(ManifestPath(), Manifest());
}

}  // namespace weir
