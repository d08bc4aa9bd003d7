#include "common/storage/local_file_system.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <algorithm>
#include <cctype>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <filesystem>
#include <set>
#include <utility>

#include "common/base/bytes.h"
#include "common/base/log.h"
#include "common/base/mutex.h"

namespace weir {
namespace {

class Descriptor {
 public:
  explicit Descriptor(int number) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  ~Descriptor() {
    if (number_ >= 0) ::close(number_);
  }

  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }

  int number() const { return number_; }
  bool Close() { return ::close(std::exchange(number_, -1)) == 0; }

 private:
  int number_;
};

std::string Plain(const std::string& path) { return std::string(LocalPath(path).value_or(path)); }

std::string ParentOf(std::string_view path) {
  while (path.size() > 1 && path.back() == '/') path.remove_suffix(1);
  const size_t slash = path.rfind('/');
  if (slash == std::string_view::npos) return ".";
  return std::string(path.substr(0, std::max<size_t>(slash, 1)));
}

struct SpecialDirectories {
  // Never destroyed, as threads may write while the process exits.
  static SpecialDirectories& OfProcess() {
    static auto* const directories = new SpecialDirectories;
    return *directories;
  }

  Mutex mutex;
  std::string scratch_prefix ABSL_GUARDED_BY(mutex);
  std::set<std::string, std::less<>> private_ones ABSL_GUARDED_BY(mutex);
};

bool IsPrivate(std::string_view path) {
  SpecialDirectories& special = SpecialDirectories::OfProcess();
  const MutexLock lock(special.mutex);
  for (size_t end = path.size(); end != std::string_view::npos; end = path.rfind('/')) {
    path = path.substr(0, end);
    if (special.private_ones.contains(path)) return true;
  }
  return false;
}

Status SyncDirectory(const std::string& path) {
  if (IsScratch(path)) return OkStatus();
  const Descriptor directory(::open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  // Some network file systems answer EINVAL: their directories need no syncing.
  if (directory.number() < 0 || (::fsync(directory.number()) != 0 && errno != EINVAL)) {
    return SystemError(errno, "sync", path);
  }
  return OkStatus();
}

// Of `path`, or if that is empty, of the open file. False, with errno set, on failure.
bool Examine(int descriptor, const char* path, struct statx& about) {
  return ::statx(descriptor, path, descriptor == AT_FDCWD ? 0 : AT_EMPTY_PATH, STATX_BASIC_STATS | STATX_BTIME,
                 &about) == 0;
}

Status RefuseSpecial(const struct statx& about, const std::string& path) {
  if (S_ISREG(about.stx_mode) || S_ISDIR(about.stx_mode)) return OkStatus();
  return Unsupported("'{}' is a {}, which cannot be read again after a failure; save the data to a file", path,
                     S_ISFIFO(about.stx_mode) ? "pipe" : "device or a socket");
}

FileInfo InfoOf(std::string_view path, const struct statx& about) {
  // Inodes are soon reused, so the time of birth counts too. The device does not, as machines number it differently.
  std::string identity;
  PutFixed(identity, about.stx_ino);
  if ((about.stx_mask & STATX_BTIME) != 0) {
    PutFixed(identity, about.stx_btime.tv_sec);
    PutFixed(identity, about.stx_btime.tv_nsec);
  }
  return {.name = std::string(path.substr(path.rfind('/') + 1)),
          .size = about.stx_size,
          .modified = (about.stx_mtime.tv_sec * 1000) + (about.stx_mtime.tv_nsec / 1'000'000),
          .is_directory = S_ISDIR(about.stx_mode),
          .identity = HashBytes(identity)};
}

class LocalReadableFile final : public ReadableFile {
 public:
  LocalReadableFile(Descriptor file, std::string path) : file_(std::move(file)), path_(std::move(path)) {}

  StatusOr<size_t> ReadAt(uint64_t offset, std::span<char> into) override {
    size_t done = 0;
    while (done < into.size()) {
      const ssize_t count = ::pread(file_.number(), into.data() + done, into.size() - done, offset + done);
      if (count == 0) break;
      if (count < 0 && errno != EINTR) return SystemError(errno, "read", path_);
      if (count > 0) done += count;
    }
    return done;
  }

  StatusOr<FileInfo> Stat() override {
    struct statx about = {};
    if (!Examine(file_.number(), "", about)) return SystemError(errno, "find", path_);
    return InfoOf(path_, about);
  }

  bool IsRemoved() override {
    struct statx about = {};
    return !Examine(file_.number(), "", about) || about.stx_nlink == 0;
  }

  // Linux refuses a read lease on such a file. A network file system refuses it for reasons of its own.
  bool IsBeingWritten() override {
    struct statfs disk = {};
    if (::fstatfs(file_.number(), &disk) != 0) return false;
    for (const uint32_t remote : {uint32_t{NFS_SUPER_MAGIC}, CIFS_SUPER_MAGIC, SMB2_SUPER_MAGIC}) {
      if (static_cast<uint32_t>(disk.f_type) == remote) return false;
    }
    // A writer that comes during the lease causes a signal, and this one is ignored.
    if (::fcntl(file_.number(), F_SETSIG, SIGURG) != 0) return false;
    if (::fcntl(file_.number(), F_SETLEASE, F_RDLCK) != 0) return errno == EAGAIN;
    ::fcntl(file_.number(), F_SETLEASE, F_UNLCK);
    return false;
  }

 private:
  Descriptor file_;
  std::string path_;
};

class LocalWritableFile final : public WritableFile {
 public:
  LocalWritableFile(Descriptor file, std::string path)
      : file_(std::move(file)), path_(std::move(path)), durable_(!IsScratch(path_)) {}

  Status Append(std::string_view bytes) override {
    WEIR_RETURN_IF_ERROR(Resume());
    size_ += std::ssize(bytes);
    while (!bytes.empty()) {
      const ssize_t count = ::write(file_.number(), bytes.data(), bytes.size());
      if (count < 0 && errno != EINTR) return SystemError(errno, "write", path_);
      if (count > 0) bytes.remove_prefix(count);
    }
    if (durable_ && size_ - handed_to_disk_ >= kWriteBehindBytes) {
      // Only a hint, so Sync reports any error.
      ::sync_file_range(file_.number(), handed_to_disk_, size_ - handed_to_disk_, SYNC_FILE_RANGE_WRITE);
      handed_to_disk_ = size_;
    }
    return OkStatus();
  }

  Status Sync() override {
    if (!durable_) return OkStatus();
    WEIR_RETURN_IF_ERROR(Resume());
    if (::fdatasync(file_.number()) != 0) return SystemError(errno, "write", path_);
    if (!name_synced_) WEIR_RETURN_IF_ERROR(SyncDirectory(ParentOf(path_)));
    name_synced_ = true;
    return OkStatus();
  }

  Status Close() override {
    WEIR_RETURN_IF_ERROR(Sync());
    return Suspend();
  }

  Status Suspend() override {
    return file_.number() < 0 || file_.Close() ? OkStatus() : SystemError(errno, "write", path_);
  }

 private:
  // A sync through the new descriptor also covers what was written through those before.
  Status Resume() {
    if (file_.number() >= 0) return OkStatus();
    file_ = Descriptor(::open(path_.c_str(), O_WRONLY | O_APPEND | O_CLOEXEC));
    return file_.number() >= 0 ? OkStatus() : SystemError(errno, "write", path_);
  }

  // The disk starts on a file while more of it is made, so that Sync has little left to wait for.
  static constexpr off_t kWriteBehindBytes = off_t{4} << 20;

  Descriptor file_;
  std::string path_;
  const bool durable_;
  off_t size_ = 0;
  off_t handed_to_disk_ = 0;
  bool name_synced_ = false;
};

class LocalFileSystem final : public FileSystem {
 public:
  StatusOr<FileInfo> Stat(const std::string& uri) override {
    const std::string path = Plain(uri);
    struct statx about = {};
    if (!Examine(AT_FDCWD, path.c_str(), about)) return SystemError(errno, "find", path);
    WEIR_RETURN_IF_ERROR(RefuseSpecial(about, path));
    return InfoOf(path, about);
  }

  StatusOr<std::vector<FileInfo>> List(const std::string& uri) override {
    const std::string path = Plain(uri);
    std::vector<FileInfo> entries;
    std::error_code error;
    for (std::filesystem::directory_iterator entry(path, error), end; !error && entry != end; entry.increment(error)) {
      struct statx about = {};
      if (Examine(AT_FDCWD, entry->path().c_str(), about)) {
        entries.push_back(InfoOf(entry->path().native(), about));
      } else if (errno != ENOENT) {  // Others may be removing entries meanwhile.
        return SystemError(errno, "find", entry->path().native());
      }
    }
    if (error) return SystemError(error.value(), "list", path);
    std::ranges::sort(entries, {}, &FileInfo::name);
    return entries;
  }

  StatusOr<std::unique_ptr<ReadableFile>> OpenForRead(const std::string& uri) override {
    std::string path = Plain(uri);
    // Without O_NONBLOCK, opening a pipe would wait for a writer.
    Descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
    struct statx about = {};
    if (file.number() < 0 || !Examine(file.number(), "", about)) return SystemError(errno, "open", path);
    WEIR_RETURN_IF_ERROR(RefuseSpecial(about, path));
    return std::make_unique<LocalReadableFile>(std::move(file), std::move(path));
  }

  StatusOr<std::unique_ptr<WritableFile>> Create(const std::string& uri) override {
    std::string path = Plain(uri);
    Descriptor file(::open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, IsPrivate(path) ? 0600 : 0666));
    if (file.number() < 0) return SystemError(errno, "create", path);
    return std::make_unique<LocalWritableFile>(std::move(file), std::move(path));
  }

  Status MakeDirectory(const std::string& uri) override {
    const std::string path = Plain(uri);
    const std::string parent = ParentOf(path);
    const mode_t mode = IsPrivate(path) ? 0700 : 0777;
    int result = ::mkdir(path.c_str(), mode);
    if (result != 0 && errno == ENOENT && parent != path) {
      WEIR_RETURN_IF_ERROR(MakeDirectory(parent));
      result = ::mkdir(path.c_str(), mode);
    }
    if (result == 0) return SyncDirectory(parent);
    const int cause = errno;
    std::error_code ignored;
    if (std::filesystem::is_directory(path, ignored)) return OkStatus();
    return SystemError(cause == EEXIST ? ENOTDIR : cause, "create the directory", path);
  }

  Status Rename(const std::string& from_uri, const std::string& to_uri) override {
    const std::string from = Plain(from_uri);
    const std::string to = Plain(to_uri);
    if (std::rename(from.c_str(), to.c_str()) != 0) return SystemError(errno, "rename", from);
    if (ParentOf(from) != ParentOf(to)) WEIR_RETURN_IF_ERROR(SyncDirectory(ParentOf(from)));
    return SyncDirectory(ParentOf(to));
  }

  Status Share(const std::string& from_uri, const std::string& to_uri) override {
    const std::string from = Plain(from_uri);
    const std::string to = Plain(to_uri);
    if (::linkat(AT_FDCWD, from.c_str(), AT_FDCWD, to.c_str(), AT_SYMLINK_FOLLOW) != 0)
      return SystemError(errno, "link to", from);
    if (IsScratch(to)) return OkStatus();
    const Descriptor file(::open(to.c_str(), O_RDONLY | O_CLOEXEC));
    if (file.number() < 0 || ::fsync(file.number()) != 0) return SystemError(errno, "sync", to);
    return SyncDirectory(ParentOf(to));
  }

  Status Remove(const std::string& uri) override {
    const std::string path = Plain(uri);
    std::error_code error;
    // A concurrent removal of something inside ends the walk early.
    do {
      std::filesystem::remove_all(path, error);
    } while (error == std::errc::no_such_file_or_directory);
    return error ? SystemError(error.value(), "remove", path) : OkStatus();
  }
};

}  // namespace

FileSystem& LocalFiles() {
  static auto* const files = new LocalFileSystem();
  return *files;
}

void SetScratchDirectory(const std::string& path) {
  SpecialDirectories& special = SpecialDirectories::OfProcess();
  const MutexLock lock(special.mutex);
  special.scratch_prefix = path + "/";
}

bool IsScratch(const std::string& path) {
  SpecialDirectories& special = SpecialDirectories::OfProcess();
  const MutexLock lock(special.mutex);
  return !special.scratch_prefix.empty() && path.starts_with(special.scratch_prefix);
}

void KeepPrivate(std::string_view directory) {
  const std::string path(LocalPath(directory).value_or(""));
  if (path.empty() || IsPrivate(path)) return;
  // Some mounts give all files one mode, which is then their administrator's choice.
  if (::chmod(path.c_str(), 0700) != 0 && errno != ENOENT && errno != ENOTDIR)
    LogWarning("{}", Message(SystemError(errno, "keep other users out of", path)));
  SpecialDirectories& special = SpecialDirectories::OfProcess();
  const MutexLock lock(special.mutex);
  special.private_ones.insert(path);
}

std::optional<std::string_view> LocalPath(std::string_view path) {
  for (const std::string_view prefix : {"file:///", "file://localhost/"}) {
    if (path.starts_with(prefix)) return path.substr(prefix.size() - 1);
  }
  const std::string_view scheme = path.substr(0, path.find("://"));
  const auto fits_scheme = [](unsigned char c) { return std::isalnum(c) != 0 || c == '+' || c == '-' || c == '.'; };
  if (scheme.size() < path.size() && std::ranges::all_of(scheme, fits_scheme)) return std::nullopt;
  if (path.starts_with("file:")) path.remove_prefix(5);
  return path;
}

}  // namespace weir
