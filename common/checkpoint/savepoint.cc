#include "common/checkpoint/savepoint.h"

#include <vector>

#include "common/base/options/written_options.h"
#include "common/base/strings.h"
#include "common/checkpoint/state_bytes.h"
#include "common/checkpoint/stored_file.h"
#include "common/connector/connector.h"

namespace weir {
namespace {

constexpr std::string_view kMetadataSuffix = "/_metadata";

std::string MetadataPath(const std::string& directory) { return directory + std::string(kMetadataSuffix); }

// By reflection, so that no kind of operator that holds a table is missed.
void RemoveSecretsOfTables(google::protobuf::Message& message) {
  if (auto* const table = google::protobuf::DynamicCastToGenerated<v1::Table>(&message)) {
    weir::RemoveSecrets(*table);
    return;
  }
  const google::protobuf::Reflection& reflection = *message.GetReflection();
  std::vector<const google::protobuf::FieldDescriptor*> fields;
  reflection.ListFields(message, &fields);
  for (const google::protobuf::FieldDescriptor* field : fields) {
    if (field->message_type() == nullptr || field->is_map()) continue;
    if (!field->is_repeated()) RemoveSecretsOfTables(*reflection.MutableMessage(&message, field));
    for (int i = 0; field->is_repeated() && i < reflection.FieldSize(message, field); ++i)
      RemoveSecretsOfTables(*reflection.MutableRepeatedMessage(&message, field, i));
  }
}

}  // namespace

Status CheckFileNames(const StoredSavepoint& savepoint) {
  for (const v1::StateFile* file : DistinctFiles(savepoint.contents.checkpoint())) {
    const std::string& name = file->stored_name();
    if (IsPlainName(name)) continue;
    return DataLoss("the savepoint '{}' is damaged: it names a state file {}", savepoint.directory, Quoted(name));
  }
  return OkStatus();
}

void RemoveSecrets(v1::JobGraph& graph) {
  RemoveSecretsOfTables(graph);
  for (auto& [key, value] : *graph.mutable_options()) value = WithoutSecrets(SecrecyByName(key), value);
  // Nothing tells which of them is a password.
  for (v1::Library& library : *graph.mutable_libraries()) library.clear_arguments();
}

StatusOr<StoredSavepoint> ReadSavepoint(FileSystem& files, std::string path) {
  while (path.size() > 1 && path.ends_with('/')) path.pop_back();
  if (path.ends_with(kMetadataSuffix)) path.resize(path.size() - kMetadataSuffix.size());
  if (const Status found = files.Stat(MetadataPath(path)).status(); absl::IsNotFound(found)) {
    return NotFound(
        "there is no savepoint at '{}', which has no _metadata: name the directory that `weir savepoint` or `weir "
        "stop` printed, or one with a job's checkpoints",
        path);
  }
  StoredSavepoint savepoint{.directory = std::move(path)};
  WEIR_RETURN_IF_ERROR(ReadStoredFile(files, MetadataPath(savepoint.directory), kSavepointFormat, savepoint.contents));
  WEIR_RETURN_IF_ERROR(CheckFileNames(savepoint));
  return savepoint;
}

Status SealSavepoint(FileSystem& files, const StoredSavepoint& savepoint) {
  v1::Savepoint contents = savepoint.contents;
  RemoveSecrets(*contents.mutable_graph());
  return WriteStoredFile(files, MetadataPath(savepoint.directory), kSavepointFormat, contents);
}

}  // namespace weir
