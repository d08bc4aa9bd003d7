// The file connector, used by the client and not by a job.
#pragma once

#include <string>
#include <vector>

#include "common/connector/reader.h"

namespace weir {

struct FileRows {
  Batch rows;
  // For the user, such as about rows that were passed over.
  std::vector<std::string> notes;
};

// Of its records or its messages' values. Empty if it has none.
std::string FormatOf(const TableSpec& table);
// Gives `file` the format, with the options that `table` has for it.
void UseFormat(const std::string& format, const TableSpec& table, TableSpec& file);

// A table without columns over `path`, which has rows of `table`. It is in CSV, JSON or Avro, by its name or else by
// its first line. An error if there is no such file.
StatusOr<TableSpec> FileTableFor(const std::string& path, const TableSpec& table);

// File after file.
StatusOr<FileRows> ReadAllRows(const TableSpec& file, const ReadRequest& request);

// An error of ReadAllRows, for a file whose options the user cannot set.
Status WithoutAdviceOnOptions(const Status& error);

}  // namespace weir
