#include "common/storage/s3/s3_writing.h"

#include <algorithm>
#include <sstream>

#include "common/base/options/option_list.h"
#include "common/storage/aws/aws_xml.h"
#include "common/storage/s3/s3_reading.h"
#include "common/storage/spool.h"

namespace weir {
namespace {

// An upload has at most 10,000 parts, so their size doubles after each run of this many.
constexpr size_t kPartsOfOneSize = 1000;

HttpHeaders CopySource(const S3Path& from) {
  return {{"x-amz-copy-source", fmt::format("/{}/{}", from.bucket, from.EscapedKey())}};
}

Status PutObject(S3Client& client, const S3Path& path, std::string_view contents, HttpHeaders conditions = {}) {
  return client.Send({"write", "PUT", path, {}, std::move(conditions), contents}).status();
}

// The text of the element that shows its success.
StatusOr<std::string> ResultOf(S3Client& client, S3Request request, const char* element) {
  request.result = element;
  WEIR_ASSIGN_OR_RETURN(const HttpResponse response, client.Send(request));
  return ParseXml(response.body).document_element().child_value(element);
}

std::string ListOfParts(std::span<const std::string> etags) {
  pugi::xml_document document;
  pugi::xml_node list = document.append_child("CompleteMultipartUpload");
  list.append_attribute("xmlns") = "http://s3.amazonaws.com/doc/2006-03-01/";
  for (size_t i = 0; i < etags.size(); ++i) {
    pugi::xml_node part = list.append_child("Part");
    part.append_child("PartNumber").text() = i + 1;
    part.append_child("ETag").text() = etags[i].c_str();
  }
  std::ostringstream text;
  document.save(text, "", pugi::format_raw | pugi::format_no_declaration);
  return text.str();
}

// All parts but the last must have 5 MB. Destroying it unfinished frees them.
class MultipartUpload {
 public:
  MultipartUpload(S3Client& client, S3Path path) : client_(client), path_(std::move(path)) {}
  MultipartUpload(const MultipartUpload&) = delete;
  MultipartUpload& operator=(const MultipartUpload&) = delete;
  ~MultipartUpload() {
    if (begun()) client_.Send({"abandon", "DELETE", path_, {{"uploadId", id_}}}).IgnoreError();
  }

  bool begun() const { return !id_.empty(); }
  size_t parts() const { return etags_.size(); }

  Status Add(std::string_view bytes) {
    WEIR_ASSIGN_OR_RETURN(S3Request request, NextPart());
    request.body = bytes;
    WEIR_ASSIGN_OR_RETURN(const HttpResponse response, client_.Send(request));
    etags_.emplace_back(response.Header("etag"));
    return OkStatus();
  }

  // Only whole objects: libcurl 7.88 signs the header for a range of one in the wrong order.
  Status AddCopy(const S3Path& from) {
    WEIR_ASSIGN_OR_RETURN(S3Request request, NextPart());
    request.headers = CopySource(from);
    WEIR_ASSIGN_OR_RETURN(std::string etag, ResultOf(client_, std::move(request), "ETag"));
    etags_.push_back(std::move(etag));
    return OkStatus();
  }

  // `size` is that of all parts. The next part then begins a new upload.
  Status Finish(uint64_t size) {
    const std::string list = ListOfParts(etags_);
    const S3Request request = {"write", "POST", path_, {{"uploadId", id_}}, {{"Content-Type", "application/xml"}},
                               list};
    if (Status finished = ResultOf(client_, request, "ETag").status(); !finished.ok()) {
      // If a try did the work and its answer was lost, the next finds no such upload.
      if (!absl::IsUnavailable(finished)) return finished;
      const StatusOr<FileInfo> object = StatObject(client_, path_);
      if (!object.ok() || object->size != size) return finished;
    }
    id_.clear();
    etags_.clear();
    return OkStatus();
  }

 private:
  StatusOr<S3Request> NextPart() {
    if (!begun()) {
      WEIR_ASSIGN_OR_RETURN(id_, ResultOf(client_, {"write", "POST", path_, {{"uploads", ""}}}, "UploadId"));
    }
    return S3Request{"write", "PUT", path_, {{"partNumber", std::to_string(etags_.size() + 1)}, {"uploadId", id_}}};
  }

  S3Client& client_;
  S3Path path_;
  std::string id_;
  std::vector<std::string> etags_;
};

class ObjectWriter final : public WritableFile {
 public:
  ObjectWriter(std::shared_ptr<S3Client> client, S3Path path)
      : client_(std::move(client)),
        path_(std::move(path)),
        least_part_bytes_(client_->options().Integer(opt::kS3PartSize)),
        upload_(*client_, path_) {}

  Status Append(std::string_view bytes) override {
    while (!bytes.empty()) {
      const size_t part_bytes = least_part_bytes_ << (upload_.parts() / kPartsOfOneSize);
      const std::string_view fitting = bytes.substr(0, part_bytes - spooled_.size() - unsent_.size());
      unsent_ += fitting;
      bytes.remove_prefix(fitting.size());
      synced_ = false;
      if (spooled_.size() + unsent_.size() == part_bytes) WEIR_RETURN_IF_ERROR(SendPart());
    }
    return OkStatus();
  }

  Status Sync() override { return Store(/*is_last=*/false); }
  Status Close() override { return Store(/*is_last=*/true); }

  Status Suspend() override { return spooled_.Append(std::exchange(unsent_, {})); }

 private:
  Status Unspool() {
    const size_t size = spooled_.size();
    unsent_.insert(0, size, '\0');
    return spooled_.Take({unsent_.data(), size}).status();
  }

  Status Store(bool is_last) {
    if (synced_) return OkStatus();
    WEIR_RETURN_IF_ERROR(Unspool());
    if (sent_ == 0) {
      // Too little for a part, so it is kept and sent again with what follows.
      WEIR_RETURN_IF_ERROR(is_last ? PutObject(*client_, path_, unsent_) : ReplaceObject(*client_, path_, unsent_));
    } else {
      if (!unsent_.empty()) WEIR_RETURN_IF_ERROR(SendPart());
      WEIR_RETURN_IF_ERROR(upload_.Finish(sent_));
    }
    synced_ = true;
    return OkStatus();
  }

  Status SendPart() {
    WEIR_RETURN_IF_ERROR(Unspool());
    // An object cannot grow, but can be the first part of the one that replaces it.
    if (!upload_.begun() && sent_ > 0) WEIR_RETURN_IF_ERROR(upload_.AddCopy(path_));
    WEIR_RETURN_IF_ERROR(upload_.Add(unsent_));
    sent_ += unsent_.size();
    unsent_.clear();
    return OkStatus();
  }

  std::shared_ptr<S3Client> client_;
  S3Path path_;
  size_t least_part_bytes_;
  MultipartUpload upload_;
  // The next part is these two, in this order.
  Spool spooled_;
  std::string unsent_;
  uint64_t sent_ = 0;
  bool synced_ = false;
};

}  // namespace

std::unique_ptr<WritableFile> CreateObject(std::shared_ptr<S3Client> client, S3Path path) {
  return std::make_unique<ObjectWriter>(std::move(client), std::move(path));
}

Status ReplaceObject(S3Client& client, const S3Path& path, std::string_view contents) {
  constexpr int kMostRounds = 10;
  std::string refused;
  for (int round = 0; round < kMostRounds; ++round) {
    const StatusOr<HttpResponse> old = client.Send({"write", "HEAD", path});
    // The answer to HEAD gives no reason for a refusal, so the write is left to give it.
    if (!old.ok() && !IsPermanent(old.status())) return old.status();
    std::string etag(old.ok() ? old->Header("etag") : "");
    // Some releases of Ceph match it only without its quotes.
    if (etag == refused) std::erase(etag, '"');
    refused = etag;
    Status written =
        PutObject(client, path, contents, {{old.ok() ? "If-Match" : "If-None-Match", old.ok() ? etag : "*"}});
    if (absl::IsUnimplemented(written)) return PutObject(client, path, contents);
    // Otherwise an earlier try has arrived after all, or another writer was at work.
    if (!absl::IsAborted(written) && !absl::IsNotFound(written)) return written;
    if (!old.ok() && !absl::IsNotFound(old.status())) return old.status();
  }
  return Unavailable("cannot write '{}': it was replaced meanwhile, {} times in a row", path.ToString(), kMostRounds);
}

Status CopyObject(S3Client& client, const S3Path& from, const S3Path& to) {
  return ResultOf(client, {"copy to", "PUT", to, {}, CopySource(from)}, "ETag").status();
}

}  // namespace weir
