#include "common/storage/s3/s3_reading.h"

#include <absl/time/time.h>

#include <algorithm>

#include "common/base/bytes.h"
#include "common/base/strings.h"
#include "common/storage/aws/aws_xml.h"

namespace weir {
namespace {

// A read fetches this much at first, and more for as long as reads follow one another.
constexpr size_t kLeastFetchBytes = 256 << 10;
constexpr size_t kMostFetchBytes = 8 << 20;

// In whole seconds, since headers give no more and a listing must agree with them.
Millis ParseModified(const char* format, std::string_view text) {
  absl::Time time;
  return absl::ParseTime(format, std::string(text), &time, nullptr) ? absl::ToUnixSeconds(time) * 1000 : 0;
}

uint64_t IdentityOf(std::string_view etag) {
  std::string bare(etag);
  std::erase(bare, '"');
  return HashBytes(bare);
}

Status NotS3(const S3Path& path) {
  return FailedPrecondition("cannot read '{}': the server's answer is not that of S3; check 's3.endpoint'",
                            path.ToString());
}

StatusOr<FileInfo> InfoFromHeaders(const S3Path& path, const HttpResponse& response) {
  const std::string_view range = response.Header("content-range");
  const std::optional<int64_t> size =
      ToInteger(range.empty() ? response.Header("content-length") : range.substr(range.rfind('/') + 1));
  if (!size || *size < 0) return NotS3(path);
  return FileInfo{.name = path.key.substr(path.key.rfind('/') + 1),
                  .size = static_cast<uint64_t>(*size),
                  .modified = ParseModified("%a, %d %b %Y %H:%M:%S GMT", response.Header("last-modified")),
                  .identity = IdentityOf(response.Header("etag"))};
}

void AppendPage(pugi::xml_node page, const std::string& prefix, std::vector<FileInfo>& entries) {
  const bool escaped = std::string_view(page.child_value("EncodingType")) == "url";
  const auto name_in = [&](pugi::xml_node element, const char* tag) {
    const std::string key = escaped ? UrlUnescape(element.child_value(tag)) : element.child_value(tag);
    return key.substr(std::min(key.size(), prefix.size()));
  };
  for (const pugi::xml_node object : page.children("Contents")) {
    entries.push_back({.name = name_in(object, "Key"),
                       .size = object.child("Size").text().as_ullong(),
                       .modified = ParseModified(absl::RFC3339_full, object.child_value("LastModified")),
                       .identity = IdentityOf(object.child_value("ETag"))});
  }
  for (const pugi::xml_node directory : page.children("CommonPrefixes")) {
    std::string name = name_in(directory, "Prefix");
    if (name.ends_with('/')) name.pop_back();
    entries.push_back({.name = std::move(name), .is_directory = true});
  }
}

S3Request RangeRequest(const S3Path& path, uint64_t offset, size_t size) {
  return {"read", "GET", path, {}, {{"Range", fmt::format("bytes={}-{}", offset, offset + size - 1)}}};
}

Status WrongSize(const S3Path& path, const HttpResponse& response, size_t expected) {
  return Unavailable("cannot read '{}': {} bytes came, not {}", path.ToString(), response.body.size(), expected);
}

class ObjectReader final : public ReadableFile {
 public:
  ObjectReader(std::shared_ptr<S3Client> client, S3Path path, FileInfo info, HttpResponse first)
      : client_(std::move(client)),
        path_(std::move(path)),
        info_(std::move(info)),
        etag_(first.Header("etag")),
        fetched_(std::move(first.body)) {}

  StatusOr<size_t> ReadAt(uint64_t offset, std::span<char> into) override {
    size_t done = 0;
    while (done < into.size() && offset + done < info_.size) {
      const uint64_t at = offset + done;
      if (at < fetched_at_ || at >= fetched_at_ + fetched_.size()) WEIR_RETURN_IF_ERROR(Fetch(at, into.size() - done));
      done += fetched_.copy(into.data() + done, into.size() - done, at - fetched_at_);
    }
    return done;
  }

  StatusOr<FileInfo> Stat() override { return info_; }

 private:
  Status Fetch(uint64_t offset, size_t wanted) {
    const size_t ahead = offset == fetched_at_ + fetched_.size() ? 2 * fetched_.size() : 0;
    const size_t size =
        std::min<uint64_t>(std::clamp(std::max(wanted, ahead), kLeastFetchBytes, kMostFetchBytes), info_.size - offset);
    S3Request request = RangeRequest(path_, offset, size);
    if (!etag_.empty()) request.headers.emplace_back("If-Match", etag_);
    WEIR_ASSIGN_OR_RETURN(HttpResponse response, client_->Send(request));
    if (response.body.size() != size) return WrongSize(path_, response, size);
    fetched_ = std::move(response.body);
    fetched_at_ = offset;
    return OkStatus();
  }

  std::shared_ptr<S3Client> client_;
  S3Path path_;
  FileInfo info_;
  std::string etag_;
  std::string fetched_;
  uint64_t fetched_at_ = 0;
};

}  // namespace

StatusOr<FileInfo> StatObject(S3Client& client, const S3Path& path) {
  WEIR_ASSIGN_OR_RETURN(const HttpResponse response, client.Send({"find", "HEAD", path}));
  return InfoFromHeaders(path, response);
}

StatusOr<std::vector<FileInfo>> ListObjects(S3Client& client, const S3Path& directory, ListDepth depth) {
  const std::string prefix = directory.prefix();
  S3Request request = {"list", "GET", directory, {{"encoding-type", "url"}, {"list-type", "2"}, {"prefix", prefix}}};
  request.result = "IsTruncated";
  if (depth != ListDepth::kAllKeys) request.query["delimiter"] = "/";
  if (depth == ListDepth::kFirstEntry) request.query["max-keys"] = "1";
  std::vector<FileInfo> entries;
  while (true) {
    WEIR_ASSIGN_OR_RETURN(const HttpResponse response, client.Send(request));
    const pugi::xml_document answer = ParseXml(response.body);
    const pugi::xml_node page = answer.document_element();
    AppendPage(page, prefix, entries);
    if (!page.child("IsTruncated").text().as_bool()) return entries;
    if (depth == ListDepth::kFirstEntry && !entries.empty()) return entries;
    const std::string token = page.child_value("NextContinuationToken");
    if (token.empty() || std::exchange(request.query["continuation-token"], token) == token) return NotS3(directory);
  }
}

StatusOr<size_t> ReadObjectRange(S3Client& client, const S3Path& path, uint64_t offset, std::span<char> into) {
  size_t done = 0;
  while (done < into.size()) {
    const size_t size = std::min(into.size() - done, kMostFetchBytes);
    const StatusOr<HttpResponse> response = client.Send(RangeRequest(path, offset + done, size));
    if (absl::IsOutOfRange(response.status())) break;
    WEIR_RETURN_IF_ERROR(response.status());
    WEIR_ASSIGN_OR_RETURN(const FileInfo info, InfoFromHeaders(path, *response));
    const size_t expected = std::min<uint64_t>(size, info.size - std::min(info.size, offset + done));
    if (response->body.size() != expected) return WrongSize(path, *response, expected);
    done += response->body.copy(into.data() + done, expected);
    if (expected < size) break;
  }
  return done;
}

StatusOr<std::unique_ptr<ReadableFile>> OpenObject(std::shared_ptr<S3Client> client, const S3Path& path) {
  StatusOr<HttpResponse> first = client->Send(RangeRequest(path, 0, kLeastFetchBytes));
  // An empty object has no range.
  if (absl::IsOutOfRange(first.status())) first = client->Send({"read", "HEAD", path});
  WEIR_RETURN_IF_ERROR(first.status());
  WEIR_ASSIGN_OR_RETURN(FileInfo info, InfoFromHeaders(path, *first));
  return std::make_unique<ObjectReader>(std::move(client), path, std::move(info), *std::move(first));
}

}  // namespace weir
