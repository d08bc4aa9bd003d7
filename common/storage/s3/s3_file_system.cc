#include "common/storage/s3/s3_file_system.h"

#include <algorithm>

#include "common/base/mutex.h"
#include "common/storage/s3/s3_reading.h"
#include "common/storage/s3/s3_writing.h"

namespace weir {
namespace {

StatusOr<S3Path> ObjectPath(const std::string& uri) {
  WEIR_ASSIGN_OR_RETURN(S3Path path, S3Path::Parse(uri));
  if (path.key.empty()) return InvalidArgument("'{}' is a bucket, not a file or a directory in one", uri);
  return path;
}

Status RemoveObject(S3Client& client, const S3Path& path) {
  Status removed = client.Send({"remove", "DELETE", path}).status();
  return absl::IsNotFound(removed) ? OkStatus() : removed;
}

// OK if it is a directory.
Status FindDirectory(S3Client& client, const S3Path& path) {
  WEIR_ASSIGN_OR_RETURN(const std::vector<FileInfo> inside, ListObjects(client, path, ListDepth::kFirstEntry));
  if (!inside.empty() || path.key.empty()) return OkStatus();
  // Some servers leave the marker out of a listing.
  Status marker = client.Send({"find", "HEAD", path.WithKey(path.prefix())}).status();
  return absl::IsNotFound(marker) ? NotFound("cannot find '{}': No such object or directory", path.ToString()) : marker;
}

class S3FileSystem final : public FileSystem {
 public:
  explicit S3FileSystem(const Options& options) : client_(std::make_shared<S3Client>(options)) {}

  void Configure(const Options& options) {
    auto configured = std::make_shared<S3Client>(options);
    const MutexLock lock(mutex_);
    client_ = std::move(configured);
  }

  bool is_object_store() const override { return true; }

  StatusOr<FileInfo> Stat(const std::string& uri) override {
    WEIR_ASSIGN_OR_RETURN(const S3Path path, S3Path::Parse(uri));
    StatusOr<FileInfo> object = path.key.empty() ? NotFound("") : StatObject(*client(), path);
    // Some programs mark a directory with an empty object of its very name.
    if (object.ok() ? object->size > 0 : !IsPermanent(object.status())) return object;
    Status directory = FindDirectory(*client(), path);
    if (directory.ok()) return FileInfo{.name = path.key.substr(path.key.rfind('/') + 1), .is_directory = true};
    if (absl::IsNotFound(directory) && !absl::IsNotFound(object.status())) return object;
    // The answer to a listing says why it was refused, where that to HEAD has no body.
    return directory;
  }

  StatusOr<std::vector<FileInfo>> List(const std::string& uri) override {
    WEIR_ASSIGN_OR_RETURN(const S3Path path, S3Path::Parse(uri));
    WEIR_ASSIGN_OR_RETURN(std::vector<FileInfo> entries, ListObjects(*client(), path, ListDepth::kChildren));
    if (entries.empty()) WEIR_RETURN_IF_ERROR(FindDirectory(*client(), path));
    std::erase_if(entries, [](const FileInfo& entry) { return entry.name.empty(); });
    std::ranges::sort(entries, {}, &FileInfo::name);
    return entries;
  }

  StatusOr<std::unique_ptr<ReadableFile>> OpenForRead(const std::string& uri) override {
    WEIR_ASSIGN_OR_RETURN(const S3Path path, ObjectPath(uri));
    return OpenObject(client(), path);
  }

  StatusOr<size_t> ReadRange(const std::string& uri, uint64_t offset, std::span<char> into) override {
    WEIR_ASSIGN_OR_RETURN(const S3Path path, ObjectPath(uri));
    return ReadObjectRange(*client(), path, offset, into);
  }

  StatusOr<std::unique_ptr<WritableFile>> Create(const std::string& uri) override {
    WEIR_ASSIGN_OR_RETURN(S3Path path, ObjectPath(uri));
    return CreateObject(client(), std::move(path));
  }

  Status WriteAtomically(const std::string& uri, std::string_view contents) override {
    WEIR_ASSIGN_OR_RETURN(const S3Path path, ObjectPath(uri));
    return ReplaceObject(*client(), path, contents);
  }

  Status MakeDirectory(const std::string& uri) override {
    WEIR_ASSIGN_OR_RETURN(const S3Path path, S3Path::Parse(uri));
    // Looking first also shows that the bucket is there: some servers would make it.
    WEIR_ASSIGN_OR_RETURN(const std::vector<FileInfo> inside, ListObjects(*client(), path, ListDepth::kFirstEntry));
    if (path.key.empty() || (!inside.empty() && inside.front().name.empty())) return OkStatus();
    return client()->Send({"create the directory", "PUT", path.WithKey(path.prefix())}).status();
  }

  Status Rename(const std::string& from_uri, const std::string& to_uri) override {
    WEIR_ASSIGN_OR_RETURN(const S3Path from, ObjectPath(from_uri));
    WEIR_ASSIGN_OR_RETURN(const S3Path to, ObjectPath(to_uri));
    if (from.bucket == to.bucket && from.key == to.key) return StatObject(*client(), from).status();
    if (Status copied = CopyObject(*client(), from, to); !copied.ok()) {
      // Servers report a missing source in various ways.
      Status source = StatObject(*client(), from).status();
      return absl::IsNotFound(source) ? source : copied;
    }
    return RemoveObject(*client(), from);
  }

  Status Share(const std::string& from_uri, const std::string& to_uri) override {
    WEIR_ASSIGN_OR_RETURN(const S3Path from, ObjectPath(from_uri));
    WEIR_ASSIGN_OR_RETURN(const S3Path to, ObjectPath(to_uri));
    return CopyObject(*client(), from, to);
  }

  Status Remove(const std::string& uri) override {
    WEIR_ASSIGN_OR_RETURN(const S3Path path, ObjectPath(uri));
    WEIR_ASSIGN_OR_RETURN(const std::vector<FileInfo> inside, ListObjects(*client(), path, ListDepth::kAllKeys));
    // Backwards, so that each marker goes after what it holds.
    for (size_t i = inside.size(); i-- > 0;) {
      WEIR_RETURN_IF_ERROR(RemoveObject(*client(), path.WithKey(path.prefix() + inside[i].name)));
    }
    return RemoveObject(*client(), path);
  }

 private:
  std::shared_ptr<S3Client> client() {
    const MutexLock lock(mutex_);
    return client_;
  }

  Mutex mutex_;
  std::shared_ptr<S3Client> client_ ABSL_GUARDED_BY(mutex_);
};

S3FileSystem& TheS3FileSystem() {
  static auto* const files = new S3FileSystem(Options());
  return *files;
}

}  // namespace

FileSystem& S3Files() { return TheS3FileSystem(); }

std::shared_ptr<FileSystem> MakeS3Files(const Options& options) { return std::make_shared<S3FileSystem>(options); }

void ConfigureS3(const Options& options) { TheS3FileSystem().Configure(options); }

}  // namespace weir
