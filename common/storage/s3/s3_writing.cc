#include "common/storage/s3/s3_writing.h"

#include <algorithm>

#include "common/base/option_list.h"
#include "common/storage/s3/s3_xml.h"

namespace weir {
namespace {

// An upload has at most 10,000 parts, so their size doubles after each run of this many.
constexpr size_t kPartsOfOneSize = 1000;

HttpHeaders CopySource(const S3Path& from) {
  return {{"x-amz-copy-source", fmt::format("/{}/{}", from.bucket, from.EscapedKey())}};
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
    WEIR_ASSIGN_OR_RETURN(const HttpResponse response, SendPart({}, bytes));
    etags_.emplace_back(response.Header("etag"));
    return OkStatus();
  }

  // Only whole objects: libcurl 7.88 signs the header for a range of one in the wrong order.
  Status AddCopy(const S3Path& from) {
    WEIR_ASSIGN_OR_RETURN(const HttpResponse response, SendPart(CopySource(from), ""));
    etags_.push_back(XmlText(response.body, "ETag"));
    return OkStatus();
  }

  // The next part then begins a new upload.
  Status Finish() {
    std::string list = R"(<CompleteMultipartUpload xmlns="http://s3.amazonaws.com/doc/2006-03-01/">)";
    for (size_t i = 0; i < etags_.size(); ++i) {
      list += fmt::format("<Part><PartNumber>{}</PartNumber><ETag>{}</ETag></Part>", i + 1, etags_[i]);
    }
    list += "</CompleteMultipartUpload>";
    WEIR_RETURN_IF_ERROR(
        client_.Send({"write", "POST", path_, {{"uploadId", id_}}, {{"Content-Type", "application/xml"}}, list})
            .status());
    id_.clear();
    etags_.clear();
    return OkStatus();
  }

 private:
  StatusOr<HttpResponse> SendPart(HttpHeaders headers, std::string_view bytes) {
    if (!begun()) {
      WEIR_ASSIGN_OR_RETURN(const HttpResponse response, client_.Send({"write", "POST", path_, {{"uploads", ""}}}));
      id_ = XmlText(response.body, "UploadId");
      if (!begun()) return Unavailable("cannot write '{}': the server began no upload", path_.ToString());
    }
    const std::string number = std::to_string(etags_.size() + 1);
    return client_.Send(
        {"write", "PUT", path_, {{"partNumber", number}, {"uploadId", id_}}, std::move(headers), bytes});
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
      const std::string_view fitting = bytes.substr(0, part_bytes - unsent_.size());
      unsent_ += fitting;
      bytes.remove_prefix(fitting.size());
      synced_ = false;
      if (unsent_.size() == part_bytes) WEIR_RETURN_IF_ERROR(SendPart());
    }
    return OkStatus();
  }

  Status Sync() override {
    if (synced_) return OkStatus();
    if (sent_ == 0) {
      // Too little for a part, so it is kept and sent again with what follows.
      WEIR_RETURN_IF_ERROR(client_->Send({"write", "PUT", path_, {}, {}, unsent_}).status());
    } else {
      if (!unsent_.empty()) WEIR_RETURN_IF_ERROR(SendPart());
      WEIR_RETURN_IF_ERROR(upload_.Finish());
    }
    synced_ = true;
    return OkStatus();
  }

  Status Close() override { return Sync(); }

 private:
  Status SendPart() {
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
  std::string unsent_;
  uint64_t sent_ = 0;
  bool synced_ = false;
};

}  // namespace

std::unique_ptr<WritableFile> CreateObject(std::shared_ptr<S3Client> client, S3Path path) {
  return std::make_unique<ObjectWriter>(std::move(client), std::move(path));
}

Status CopyObject(S3Client& client, const S3Path& from, const S3Path& to) {
  return client.Send({"copy to", "PUT", to, {}, CopySource(from)}).status();
}

}  // namespace weir
