// The JSON change logs of Debezium, Canal and Maxwell.
#pragma once

#include <memory>

#include "common/format/format.h"

namespace weir::changelog {

std::shared_ptr<const Format> MakeDebeziumFormat(const FormatSpec& spec, TableOptions& options);
std::shared_ptr<const Format> MakeCanalFormat(const FormatSpec& spec, TableOptions& options);
std::shared_ptr<const Format> MakeMaxwellFormat(const FormatSpec& spec, TableOptions& options);

}  // namespace weir::changelog
