// The connector 'blackhole': a sink that discards every change.
#include "common/connector/connector.h"
#include "common/connector/sink.h"
#include "common/format/table_options.h"

namespace weir {
namespace {

class BlackholeWriter final : public SinkWriter {
 public:
  Status Write(const Batch& /*batch*/) override { return OkStatus(); }
};

class BlackholeSink final : public Sink {
 public:
  ChangeMode change_mode() const override { return ChangeMode::kRetract; }
  SinkGuarantee guarantee(bool /*updating*/) const override { return {.promise = "none, as it keeps no rows"}; }
  StatusOr<std::unique_ptr<SinkWriter>> OpenWriter(const WriteRequest& /*request*/) const override {
    return std::make_unique<BlackholeWriter>();
  }
};

std::unique_ptr<Sink> MakeBlackholeSink(const TableSpec& /*table*/, TableOptions& /*options*/) {
  return std::make_unique<BlackholeSink>();
}

}  // namespace

Connector BlackholeConnector() { return {.name = "blackhole", .make_sink = MakeBlackholeSink, .keeps_rows = false}; }

}  // namespace weir
