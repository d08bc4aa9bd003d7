#include "connectors/filesystem/read/suspended_files.h"

#include <atomic>
#include <utility>

#include "common/base/cancel.h"
#include "common/base/log.h"

namespace weir {
namespace {

std::atomic<size_t> charged_bytes = 0;

}  // namespace

SuspendedFiles::Charge::~Charge() { charged_bytes -= bytes_; }

bool SuspendedFiles::Charge::TryTake(size_t bytes, size_t budget) {
  size_t charged = charged_bytes;
  do {
    if (charged + bytes > budget) return false;
  } while (!charged_bytes.compare_exchange_weak(charged, charged + bytes));
  bytes_ = bytes;
  return true;
}

Status SuspendedFiles::Keep(const std::string& path, Bookmark bookmark, std::string_view unread) {
  entries_.erase(path);
  Entry& entry = entries_[path];
  ResumableStream& stream = *bookmark.stream;
  Status kept = stream.Unread(unread);
  if (kept.ok() && !entry.charge.TryTake(stream.held_bytes(), limits_.memory_bytes))
    kept = stream.SpoolAhead(limits_.least_spooled_bytes);
  stream.LetGoOfFile();
  entry.bookmark = std::move(bookmark);
  entry.kept_at = SteadyMillis();
  if (kept.ok()) return OkStatus();
  entries_.erase(path);
  WEIR_RETURN_IF_ERROR(CheckCancelled());
  if (!std::exchange(has_warned_, true))
    LogWarning("{}; so files such as '{}' are unpacked again and again, which is slow", Message(kept), path);
  return OkStatus();
}

std::optional<SuspendedFiles::Bookmark> SuspendedFiles::Take(const FileSplit& place, bool growing) {
  const auto entry = entries_.extract(place.path);
  if (!entry) return std::nullopt;
  Bookmark& bookmark = entry.mapped().bookmark;
  const bool fits = bookmark.stamp == place.stamp && bookmark.growing == growing &&
                    bookmark.hasher.end() == place.offset && bookmark.hasher.mark() == place.mark;
  return fits ? std::optional(std::move(bookmark)) : std::nullopt;
}

void SuspendedFiles::DropOld() {
  constexpr Millis kLongestWait = 600'000;
  const Millis now = SteadyMillis();
  std::erase_if(entries_, [&](const auto& entry) { return now - entry.second.kept_at > kLongestWait; });
}

}  // namespace weir
