
#include "connectors/postgres/jdbc.h"
#include "connectors/postgres/read/key_reader.h"
#include "connectors/postgres/read/scan.h"

namespace weir {
namespace jdbc {
namespace {

class JdbcSource final : public Source, private KeyLookup {
 public:
  explicit JdbcSource(std::shared_ptr<const Table> table) : Source({}), table_(std::move(table)) {}

  std::unique_ptr<Enumerator> MakeEnumerator(const EnumerationRequest& /*request*/) const override {
    return MakeScanEnumerator(table_);
  }
  std::unique_ptr<Reader> MakeReader(const ReadRequest& request) const override {
    return MakeScanReader(table_, request);
  }
  const KeyLookup* key_lookup() const override { return this; }

 private:
  const LookupPolicy& policy() const override { return table_->lookup; }

  StatusOr<std::unique_ptr<KeyReader>> OpenKeyReader(const LookupRequest& request) const override {
    return jdbc::OpenKeyReader(*table_, request);
  }

  const std::shared_ptr<const Table> table_;
};

}  // namespace
}  // namespace jdbc

std::unique_ptr<Source> MakeJdbcSource(const TableSpec& table, TableOptions& options) {
  return std::make_unique<jdbc::JdbcSource>(jdbc::ReadTable(table, options));
}

}  // namespace weir
