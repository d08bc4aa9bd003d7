#include "common/base/options/written_options.h"

#include <absl/strings/str_replace.h>

#include "common/base/strings.h"

namespace weir {
namespace {

constexpr std::string_view kRemovedSecret = "${env:WEIR_SECRET_NOT_SAVED}";

}  // namespace

StatusOr<std::string> ValueToKeep(std::string_view key, Secrecy secrecy, std::string_view written) {
  std::string value(written);
  if (secrecy != Secrecy::kPlain) return value;
  if (!HasSecretReference(absl::StrReplaceAll(value, {{"$${", " "}})))
    return absl::StrReplaceAll(value, {{"$${env:", "${env:"}, {"$${file:", "${file:"}});
  return InvalidArgument(
      "the option {} takes no ${{env:...}} or ${{file:...}}, which are for credentials and servers' addresses: write "
      "the value out, or double the $ to mean that very text",
      Quoted(key));
}

StatusOr<std::string> SetAsWritten(Options& options, std::string_view key, std::string_view written) {
  // The value of a key that is unknown, or only tunes Flink, is never used.
  StatusOr<std::string> notice = Options().Set(key, written);
  if (!notice.ok() || !notice->empty()) return notice;
  WEIR_ASSIGN_OR_RETURN(const std::string value, ValueToKeep(key, SecrecyByName(key), written));
  return options.Set(key, value);
}

std::string WithoutSecrets(Secrecy secrecy, std::string_view value) {
  // A path such as /data/token=7 only looks as if it held one, and tells what the state means.
  return secrecy == Secrecy::kPlain ? std::string(value) : ShownValue(secrecy, value, kRemovedSecret);
}

}  // namespace weir
