// The connector 'filesystem'. See docs/files.md.
#include "common/connector/connector.h"
#include "connectors/filesystem/read/file_schema.h"
#include "connectors/filesystem/read/file_source.h"
#include "connectors/filesystem/write/file_sink.h"

namespace weir {

Connector FileConnector() { return {"filesystem", MakeFileSource, MakeFileSink, "path", InferFileRowType}; }

}  // namespace weir
