// The connectors `kafka` and `upsert-kafka`. See docs/kafka.md.
#pragma once

#include <memory>

#include "common/connector/sink.h"
#include "common/connector/source.h"
#include "common/format/table_options.h"

namespace weir {

std::unique_ptr<Source> MakeKafkaSource(const TableSpec& table, TableOptions& options);
std::unique_ptr<Sink> MakeKafkaSink(const TableSpec& table, TableOptions& options);
// For `kafka` alone: makes it exactly once unless the table says otherwise. A stored table that names no guarantee is
// at least once.
void PinKafkaGuarantee(TableSpec& table);

}  // namespace weir
