// A client of the REST API of Confluent's Schema Registry.
#pragma once

#include <cstdint>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "common/format/table_options.h"
#include "common/net/http/http_client.h"
#include "formats/avro/schema.h"

namespace weir::avro {

// Values are as written, so they may refer to secrets.
struct RegistryOptions {
  // `format` is what the keys begin with.
  static RegistryOptions Read(const std::string& format, TableOptions& options);

  std::string format;
  // Separated by commas.
  std::string urls;
  std::string user_info;
  std::string bearer_token;
  HttpTls tls;
  bool registers = true;
};

// It connects when it is first used. Unavailable if no registry answers, and FailedPrecondition if one refuses. Errors
// name the registry, and hold no secret. For one thread.
class SchemaRegistry {
 public:
  explicit SchemaRegistry(RegistryOptions options) : options_(std::move(options)) {}

  // InvalidArgument, with one line, if the id is not that of an Avro schema.
  StatusOr<SchemaPtr> Fetch(uint32_t id);
  // The id of the schema under this subject. It is registered, unless the options forbid that.
  StatusOr<uint32_t> IdOf(const std::string& subject, const Schema& schema);

 private:
  struct Answer;

  // Asks each address until one answers. A `body` makes it a POST.
  StatusOr<Answer> Ask(const std::string& path, const std::string& body = "");
  StatusOr<HttpRequest> Authorize(HttpRequest request);
  // Appends the schemas that `answer` refers to, each after those that it refers to.
  Status FetchReferences(const Answer& answer, std::set<std::string>& seen, std::vector<std::string>& texts);
  Status Refusal(const Answer& answer, std::string_view action) const;
  std::string Name() const;

  RegistryOptions options_;
  std::unique_ptr<HttpClient> http_;
  // The address that answered last.
  size_t current_ = 0;
};

}  // namespace weir::avro
