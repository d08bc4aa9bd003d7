// The format 'json', and what the change-log formats share with it.
#pragma once

#include <memory>
#include <string>

#include "common/format/format.h"
#include "common/format/json_row_parser.h"
#include "common/format/json_writer.h"

namespace weir {

struct JsonOptions {
  JsonReadOptions read;
  JsonWriteOptions write;
};

// Reads the options that every JSON format has, and checks that JSON can hold the type.
JsonOptions ReadJsonOptions(const std::string& format, const Type& row_type, TableOptions& options);

// The text around a row's object.
struct JsonWrapping {
  std::string_view before;
  std::string_view after;
};
std::unique_ptr<Encoder> MakeJsonEncoder(const Type& row_type, const JsonWriteOptions& options,
                                         JsonWrapping addition = {}, JsonWrapping retraction = {});

std::shared_ptr<const Format> MakeJsonFormat(const Type& row_type, TableOptions& options);

}  // namespace weir
