#include "connectors/postgres/jdbc.h"

#include "common/connector/connector.h"

namespace weir {

Connector JdbcConnector() { return {"jdbc", MakeJdbcSource, MakeJdbcSink}; }

}  // namespace weir
