// The connectors `kafka` and `upsert-kafka`. See docs/kafka.md.
#pragma once

#include <memory>

#include "common/connector/sink.h"
#include "common/connector/source.h"
#include "common/format/table_options.h"

namespace weir {

std::unique_ptr<Source> MakeKafkaSource(const TableSpec& table, TableOptions& options);
std::unique_ptr<Sink> MakeKafkaSink(const TableSpec& table, TableOptions& options);

}  // namespace weir
