#include "worker/state/files/local_file.h"

#include <absl/cleanup/cleanup.h>
#include <fcntl.h>
#include <sys/resource.h>
#include <sys/uio.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <filesystem>
#include <utility>
#include <vector>

#include "common/base/cancel.h"
#include "common/checkpoint/state_bytes.h"

namespace weir {
namespace {

namespace fs = std::filesystem;

// A single read of this much is taken for part of a scan.
constexpr size_t kScanBytes = size_t{64} << 10;
constexpr size_t kMostRangesInCall = 64;

std::atomic<int64_t>& SpareDescriptors() {
  static std::atomic<int64_t> spare = [] {
    rlimit files{};
    ::getrlimit(RLIMIT_NOFILE, &files);
    return static_cast<int64_t>(files.rlim_cur / 4);
  }();
  return spare;
}

int OpenForRandomReads(const std::string& path, int flags) {
  const int descriptor = ::open(path.c_str(), flags | O_CLOEXEC | O_NONBLOCK, 0600);
  if (descriptor >= 0) ::posix_fadvise(descriptor, 0, 0, POSIX_FADV_RANDOM);
  return descriptor;
}

// An error shows when the file is made.
void MakeDirectoryOf(const std::string& path) {
  std::error_code ignored;
  fs::create_directories(fs::path(path).parent_path(), ignored);
}

}  // namespace

void DropFromPageCache(const std::string& path) {
  const int descriptor = ::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (descriptor < 0) return;
  ::posix_fadvise(descriptor, 0, 0, POSIX_FADV_DONTNEED);
  ::close(descriptor);
}

LocalFile::LocalFile(std::string path, int access, bool is_owned)
    : path_(std::move(path)), access_(access), is_owned_(is_owned) {}

LocalFile::~LocalFile() {
  if (is_owned_) ::unlink(path_.c_str());
  if (kept_descriptor_ < 0) return;
  ::close(kept_descriptor_);
  ++SpareDescriptors();
}

StatusOr<std::shared_ptr<LocalFile>> LocalFile::Create(std::string path) {
  MakeDirectoryOf(path);
  // What has this name may be a link, whose other names must keep their bytes.
  ::unlink(path.c_str());
  std::shared_ptr<LocalFile> file(new LocalFile(std::move(path), O_RDWR, /*is_owned=*/true));
  WEIR_RETURN_IF_ERROR(file->Open(O_CREAT | O_EXCL));
  return file;
}

std::shared_ptr<LocalFile> LocalFile::Link(const std::string& from, std::string path, uint64_t size) {
  MakeDirectoryOf(path);
  if (::linkat(AT_FDCWD, from.c_str(), AT_FDCWD, path.c_str(), AT_SYMLINK_FOLLOW) != 0) return nullptr;
  return OpenIfOfSize(std::move(path), size, /*is_owned=*/true);
}

std::shared_ptr<LocalFile> LocalFile::Borrow(std::string path, uint64_t size) {
  return OpenIfOfSize(std::move(path), size, /*is_owned=*/false);
}

std::shared_ptr<LocalFile> LocalFile::OpenIfOfSize(std::string path, uint64_t size, bool is_owned) {
  std::shared_ptr<LocalFile> file(new LocalFile(std::move(path), O_RDONLY, is_owned));
  std::error_code error;
  return fs::file_size(file->path_, error) == size && !error && file->Open(0).ok() ? file : nullptr;
}

Status LocalFile::Open(int flags) {
  const int descriptor = OpenForRandomReads(path_, access_ | flags);
  if (descriptor < 0) return Unavailable("{}", Message(SystemError(errno, "open", path_)));
  if (--SpareDescriptors() >= 0) {
    kept_descriptor_ = descriptor;
  } else {
    ++SpareDescriptors();
    ::close(descriptor);
  }
  return OkStatus();
}

Status LocalFile::WithDescriptor(const std::function<Status(int)>& use) const {
  if (kept_descriptor_ >= 0) return use(kept_descriptor_);
  const int descriptor = OpenForRandomReads(path_, access_);
  // Not NotFound, as a restart does without the file.
  if (descriptor < 0) return Unavailable("{}", Message(SystemError(errno, "open", path_)));
  const absl::Cleanup closer = [descriptor] { ::close(descriptor); };
  return use(descriptor);
}

Status LocalFile::Read(std::span<const StateFile::Range> ranges) const {
  return WithDescriptor([this, &ranges](int descriptor) {
    if (ranges.size() != 1) return ReadTogether(descriptor, ranges);
    const auto& [offset, into] = ranges[0];
    // The kernel reads nothing ahead by itself.
    if (into.size() >= kScanBytes) ::posix_fadvise(descriptor, offset, 2 * into.size(), POSIX_FADV_WILLNEED);
    return ReadOne(descriptor, ranges[0]);
  });
}

// First takes what the page cache has and asks for the rest, so that the disk gets all requests before any is awaited.
Status LocalFile::ReadTogether(int descriptor, std::span<const StateFile::Range> ranges) const {
  std::vector<StateFile::Range> awaited;
  std::array<iovec, kMostRangesInCall> parts;
  while (!ranges.empty()) {
    const uint64_t offset = ranges[0].offset;
    size_t count = 0;
    size_t size = 0;
    for (; count < std::min(ranges.size(), parts.size()) && ranges[count].offset == offset + size; ++count) {
      parts[count] = {ranges[count].into.data(), ranges[count].into.size()};
      size += parts[count].iov_len;
    }
    ssize_t got = -1;
    if (can_try_.load(std::memory_order_relaxed)) {
      got = ::preadv2(descriptor, parts.data(), static_cast<int>(count), offset, RWF_NOWAIT);
      if (got < 0 && errno == EOPNOTSUPP) can_try_ = false;
    }
    if (std::cmp_not_equal(got, size) && size > 0) {
      ::posix_fadvise(descriptor, offset, size, POSIX_FADV_WILLNEED);
      awaited.insert(awaited.end(), ranges.begin(), ranges.begin() + count);
    }
    ranges = ranges.subspan(count);
  }
  for (const StateFile::Range& range : awaited) WEIR_RETURN_IF_ERROR(ReadOne(descriptor, range));
  return OkStatus();
}

Status LocalFile::ReadOne(int descriptor, StateFile::Range range) const {
  while (!range.into.empty()) {
    const ssize_t count = ::pread(descriptor, range.into.data(), range.into.size(), range.offset);
    if (count == 0) return absl::OutOfRangeError("it is cut short");
    if (count < 0 && errno != EINTR) return SystemError(errno, "read", path_);
    if (count > 0) range = {range.offset + count, range.into.subspan(count)};
  }
  return OkStatus();
}

Status LocalFile::Write(uint64_t offset, std::string_view bytes) const {
  return WithDescriptor([&](int descriptor) {
    for (size_t done = 0; done < bytes.size();) {
      const ssize_t count = ::pwrite(descriptor, bytes.data() + done, bytes.size() - done, offset + done);
      if (count < 0 && errno != EINTR) return SystemError(errno, "write", path_);
      if (count > 0) done += count;
    }
    return OkStatus();
  });
}

StatusOr<bool> LocalFile::Matches(uint64_t size, uint64_t checksum) const {
  const StatusOr<uint64_t> found = ReadChecksummed(
      size, [this](uint64_t offset, std::span<char> into) { return Read(std::array{StateFile::Range{offset, into}}); });
  WEIR_RETURN_IF_ERROR(CheckCancelled());
  return found.ok() && *found == checksum;
}

}  // namespace weir
