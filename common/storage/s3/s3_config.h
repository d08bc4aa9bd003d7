// Where S3 is and who asks, from options, the environment and AWS's shared files.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "common/base/options/options.h"
#include "common/base/status.h"
#include "common/storage/aws/credential_source.h"

namespace weir {

// Whether it begins with "s3://", or with Hadoop's or Presto's "s3a://" or "s3p://".
bool IsS3Path(std::string_view path);

struct S3Path {
  std::string scheme;
  std::string bucket;
  // With no slash at either end, unless it names a directory's marker. Empty for the bucket itself.
  std::string key;

  // REQUIRES: IsS3Path(path).
  static StatusOr<S3Path> Parse(std::string_view path);
  std::string ToString() const;
  S3Path WithKey(std::string other) const { return {scheme, bucket, std::move(other)}; }
  // What the keys inside this directory begin with.
  std::string prefix() const { return key.empty() ? key : key + "/"; }
  std::string EscapedKey() const;
};

// It looks at the environment and at files on each call, so keys that are replaced take effect at once.
class S3Config {
 public:
  explicit S3Config(Options options) : options_(std::move(options)) {}

  const Options& options() const { return options_; }
  std::string Region() const;
  std::string CaFile() const;
  // With no slash at its end.
  StatusOr<std::string> BucketUrl(const std::string& bucket, const std::string& region) const;
  // Nothing if requests go unsigned. FailedPrecondition, with the cure, if none is set up.
  StatusOr<std::optional<CredentialSource>> FindCredentials() const;

 private:
  // With its scheme, and no slash at its end.
  StatusOr<std::string> Endpoint(const std::string& region) const;

  Options options_;
};

}  // namespace weir
