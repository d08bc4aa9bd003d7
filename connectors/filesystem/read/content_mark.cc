#include "connectors/filesystem/read/content_mark.h"

// Every byte that is read is hashed. On x86, this header has the same hash use the widest vectors that there are.
#ifdef __x86_64__
#include <xxh_x86dispatch.h>
#endif
#include <xxhash.h>

#include <algorithm>
#include <bit>
#include <vector>

#include "common/base/bytes.h"
#include "common/base/cancel.h"

namespace weir {
namespace {

// Stored marks depend on it.
constexpr size_t kBlockBytes = 4096;

}  // namespace

StatusOr<ContentHasher> ContentHasher::Over(ByteStream& stream, uint64_t from, uint64_t end) {
  ContentHasher hasher(from);
  WEIR_RETURN_IF_ERROR(hasher.CatchUp(stream, end));
  return hasher;
}

StatusOr<ContentHasher> ContentHasher::Resume(ByteStream& stream, const ContentMark& mark, uint64_t end) {
  ContentHasher hasher(mark.from);
  if (stream.file_offset()) {
    hasher.end_ = end - ((end - mark.from) % kBlockBytes);
    hasher.blocks_ = mark.blocks;
  }
  WEIR_RETURN_IF_ERROR(hasher.CatchUp(stream, end));
  return hasher;
}

Status ContentHasher::CatchUp(ByteStream& stream, uint64_t end) {
  WEIR_ASSIGN_OR_RETURN(const bool skipped, stream.Skip(end_));
  if (!skipped) {
    *this = ContentHasher();
    return OkStatus();
  }
  std::vector<char> buffer(std::min<uint64_t>(end - end_, 16 * kBlockBytes));
  while (end_ < end) {
    WEIR_RETURN_IF_ERROR(CheckCancelled());
    const StatusOr<size_t> count = stream.Read({buffer.data(), std::min<uint64_t>(end - end_, buffer.size())});
    if (!count.ok() && !absl::IsInvalidArgument(count.status())) return count.status();
    if (count.value_or(0) == 0) break;
    Add({buffer.data(), *count});
  }
  return OkStatus();
}

void ContentHasher::Add(std::string_view bytes) {
  end_ += bytes.size();
  if (!rest_.empty()) {
    const std::string_view filling = bytes.substr(0, kBlockBytes - rest_.size());
    rest_ += filling;
    bytes.remove_prefix(filling.size());
    if (rest_.size() < kBlockBytes) return;
    AddBlock(rest_);
  }
  for (; bytes.size() >= kBlockBytes; bytes.remove_prefix(kBlockBytes)) AddBlock(bytes.substr(0, kBlockBytes));
  rest_ = bytes;
}

void ContentHasher::AddBlock(std::string_view block) {
  constexpr uint64_t kOddMultiplier = 0x9E3779B97F4A7C15;
  blocks_ = (std::rotl(blocks_, 31) * kOddMultiplier) + XXH3_64bits(block.data(), block.size());
}

ContentMark ContentHasher::mark() const { return {from_, blocks_, HashBytes(rest_)}; }

}  // namespace weir
