// What the sink stores beside its files of changes, and the only place that knows the earlier versions.
#pragma once

#include "common/connector/stored_form.h"
#include "weir/v1/connectors/postgres_sink.pb.h"

namespace weir::jdbc {

extern const StoredForm<v1::PostgresSinkItem> kSinkItem;
extern const StoredForm<v1::PostgresReceipt> kReceipt;

}  // namespace weir::jdbc
