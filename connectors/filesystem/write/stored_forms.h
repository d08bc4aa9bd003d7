// What the file sink stores, and the only place that knows its earlier versions.
#pragma once

#include "common/connector/stored_form.h"
#include "weir/v1/connectors/file_sink.pb.h"

namespace weir {

extern const StoredForm<v1::FileSinkItem> kFileSinkItem;
extern const StoredForm<v1::FileCommitReceipt> kFileCommitReceipt;

}  // namespace weir
