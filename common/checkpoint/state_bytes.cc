#include "common/checkpoint/state_bytes.h"

#include <xxhash.h>

#include <algorithm>
#include <set>

#include "common/base/cancel.h"
#include "common/base/strings.h"
#include "common/data/buffer.h"
#include "weir/v1/checkpoint.pb.h"

namespace weir {
namespace {

// It stays in a core's cache from the read to the write.
constexpr uint64_t kBlockBytes = uint64_t{512} << 10;

}  // namespace

FileChecksum::FileChecksum() : state_(XXH3_createState(), [](XXH3_state_t* state) { XXH3_freeState(state); }) {
  XXH3_64bits_reset(state_.get());
}

void FileChecksum::Add(std::string_view bytes) { XXH3_64bits_update(state_.get(), bytes.data(), bytes.size()); }

uint64_t FileChecksum::value() const { return XXH3_64bits_digest(state_.get()); }

StatusOr<uint64_t> ReadChecksummed(uint64_t size, const BlockReader& read, const BlockConsumer& consume) {
  FileChecksum checksum;
  Buffer block;
  for (uint64_t offset = 0; offset < size; offset += block.size()) {
    WEIR_RETURN_IF_ERROR(CheckCancelled());
    block.Resize(std::min(size - offset, kBlockBytes));
    WEIR_RETURN_IF_ERROR(read(offset, {block.data(), block.size()}));
    checksum.Add(block.view());
    if (consume) WEIR_RETURN_IF_ERROR(consume(block.view()));
  }
  return checksum.value();
}

Status ReadStateFile(FileSystem& files, const std::string& path, const v1::StateFile& file,
                     const BlockConsumer& consume) {
  const StatusOr<std::unique_ptr<ReadableFile>> source = files.OpenForRead(path);
  if (absl::IsNotFound(source.status())) return DataLoss("the state file '{}' is missing", path);
  WEIR_RETURN_IF_ERROR(source.status());
  const auto read = [&](uint64_t offset, std::span<char> into) -> Status {
    WEIR_ASSIGN_OR_RETURN(const size_t count, (*source)->ReadAt(offset, into));
    if (count == into.size()) return OkStatus();
    return DamagedStateFile(path, fmt::format("it is cut short, at {} of {} bytes", offset + count, file.size()));
  };
  WEIR_ASSIGN_OR_RETURN(const uint64_t checksum, ReadChecksummed(file.size(), read, consume));
  return checksum == file.checksum() ? OkStatus() : DamagedStateFile(path, "its checksum is wrong");
}

Status DamagedStateFile(std::string_view path, std::string_view what) {
  return DataLoss("the state file '{}' is damaged: {}", path, what);
}

bool IsPlainName(std::string_view name) {
  return !name.empty() && name[0] != '.' && name.find('/') == std::string_view::npos;
}

uint64_t StoredFor(const v1::StateFile& file) {
  const std::string_view name = file.stored_name();
  return ToInteger(name.substr(0, name.find('-'))).value_or(0);
}

std::vector<const v1::StateFile*> DistinctFiles(const v1::CheckpointMetadata& checkpoint) {
  std::vector<const v1::StateFile*> files;
  std::set<std::string_view> names;
  for (const v1::SubtaskState& state : checkpoint.states()) {
    for (const v1::StateFile& file : state.files()) {
      if (names.insert(file.stored_name()).second) files.push_back(&file);
    }
    if (state.has_in_flight()) files.push_back(&state.in_flight());
  }
  return files;
}

}  // namespace weir
