
#include "common/base/mutex.h"
#include "connectors/postgres/jdbc.h"
#include "connectors/postgres/read/key_reader.h"
#include "connectors/postgres/read/scan.h"

namespace weir {
namespace jdbc {
namespace {

class JdbcSource final : public Source, private KeyLookup {
 public:
  explicit JdbcSource(std::shared_ptr<const Table> table) : table_(std::move(table)) {}

  ChangeMode change_mode() const override { return ChangeMode::kInsertOnly; }
  bool bounded() const override { return true; }
  const KeyLookup* key_lookup() const override { return this; }

  StatusOr<std::vector<Split>> Enumerate(int /*parallelism*/, bool /*any_order*/) const override {
    return Named(EnumerateScan(*table_));
  }

  // A range that is not yet open again must hold time back as much as it did while it was.
  StatusOr<std::vector<Split>> Resplit(std::vector<Split> splits, int /*parallelism*/) const override {
    for (Split& split : splits) split.watermark = kMinTime;
    return splits;
  }

  StatusOr<std::unique_ptr<SplitReader>> Open(const Split& split, const ReadRequest& request) const override {
    const MutexLock lock(mutex_);
    std::shared_ptr<ScanTransaction> transaction = transaction_.lock();
    if (!transaction) {
      WEIR_ASSIGN_OR_RETURN(transaction, Named(ScanTransaction::Begin(*table_, request.zone)));
      transaction_ = transaction;
    }
    return Named(OpenScan(*table_, std::move(transaction), split, request));
  }

 private:
  const LookupPolicy& policy() const override { return table_->lookup; }

  StatusOr<std::unique_ptr<KeyReader>> OpenKeyReader(const LookupRequest& request) const override {
    return jdbc::OpenKeyReader(*table_, request);
  }

  template <typename T>
  StatusOr<T> Named(StatusOr<T> result) const {
    if (!result.ok()) return Annotate(result.status(), "cannot read " + table_->Describe());
    return result;
  }

  std::shared_ptr<const Table> table_;
  mutable Mutex mutex_;
  // It ends with its last reader.
  mutable std::weak_ptr<ScanTransaction> transaction_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace
}  // namespace jdbc

std::unique_ptr<Source> MakeJdbcSource(const TableSpec& table, TableOptions& options) {
  return std::make_unique<jdbc::JdbcSource>(jdbc::ReadTable(table, options));
}

}  // namespace weir
