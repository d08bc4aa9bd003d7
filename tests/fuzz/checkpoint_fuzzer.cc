// Stored metadata: the bytes as a file, and as the message of a file whose checksum is right, which a job starts from.
#include "common/checkpoint/savepoint.h"
#include "coordinator/checkpoint/checkpoint_store.h"
#include "coordinator/evolution/inheritance.h"
#include "coordinator/job/job_config.h"
#include "tests/coordinator/memory_file_system.h"
#include "tests/fuzz/fuzzer.h"

namespace weir {
namespace {

void StartFrom(const v1::Savepoint& savepoint) {
  v1::SubmitRequest request;
  request.set_job_id("job");
  *request.mutable_graph() = savepoint.graph();
  if (!Admit(request, Options()).ok()) return;
  ConfigOf(request, "/checkpoints").IgnoreError();
  if (!CheckStateFits(savepoint, savepoint.graph()).ok()) return;
  InheritStates(savepoint.graph(), savepoint.checkpoint(), /*committed=*/true, savepoint.graph()).IgnoreError();
}

void ReadMetadata(const std::string& bytes) {
  MemoryFileSystem files;
  files.files["/raw/_metadata"] = bytes;
  ReadSavepoint(files, "/raw").IgnoreError();

  StoredSavepoint sealed{.directory = "/sealed"};
  if (!sealed.contents.ParseFromString(bytes)) return;
  WEIR_CHECK(SealSavepoint(files, sealed).ok());
  const StatusOr<StoredSavepoint> read = ReadSavepoint(files, sealed.directory);
  if (!read.ok()) return;
  const v1::CheckpointMetadata& checkpoint = read->contents.checkpoint();
  CheckpointStore store(files, "/job", checkpoint.job_id());
  if (store.Write(checkpoint).ok()) store.Load(checkpoint.id()).IgnoreError();
  StartFrom(read->contents);
}

}  // namespace
}  // namespace weir

int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  // It would log each text that is not UTF-8.
  const google::protobuf::LogSilencer quiet;
  weir::ReadMetadata({data, data + size});
  return 0;
}
