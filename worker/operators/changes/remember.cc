#include <memory>
#include <string_view>
#include <vector>

#include "worker/operators/registry.h"
#include "worker/operators/rows/found_maps.h"
#include "worker/operators/rows/net_changes.h"
#include "worker/operators/rows/row_bytes.h"

namespace weir {
namespace {

class Remember final : public Operator {
 public:
  Remember(OperatorContext& context, Type value_type, MapState& table)
      : context_(context),
        spec_(context.spec.remember()),
        value_type_(std::move(value_type)),
        maps_(context.state, table),
        keys_(context.key_group_count),
        identities_(context.key_group_count) {}

  Status Process(int /*input*/, const Batch& batch, Output& out) override {
    keys_.Encode(batch, SpanOf(spec_.keys()));
    EncodeKeys(batch.Select(SpanOf(spec_.identity())).columns, batch.size, encoded_);
    identities_.Clear();
    for (size_t row = 0; row < batch.size; ++row) identities_.Add(keys_.group(row), encoded_[row]);
    const bool retracts = HasRetractions(batch);
    WEIR_RETURN_IF_ERROR(maps_.Find(identities_, retracts ? Access::kWrite : Access::kAppend));

    EncodeRows(batch.Select(SpanOf(spec_.columns())).columns, batch.size, encoded_);
    values_.Clear();
    for (size_t row = 0; row < batch.size; ++row) {
      WEIR_RETURN_IF_ERROR(maps_.MakeRoom());
      StateMap& map = maps_[row];
      if (!IsRetraction(batch.change(row))) {
        maps_.table().Add(map, OrderedBytes(context_.state.NextSequence()), encoded_[row]);
      } else if (const auto oldest = map.begin(); oldest != map.end()) {
        values_.Add((*oldest)->value());
        maps_.table().Erase(map, oldest);
        continue;
      }
      values_.Add(encoded_[row]);
    }
    return out.Emit(retracts ? WithValues(batch) : batch);
  }

 private:
  Batch WithValues(Batch batch) {
    values_.Views(views_);
    const Batch values = DecodeBatch(value_type_, views_);
    for (int i = 0; i < spec_.columns_size(); ++i) batch.columns[spec_.columns(i)] = values.columns[i];
    return batch;
  }

  OperatorContext& context_;
  const v1::RememberSpec& spec_;
  const Type value_type_;
  // identity -> sequence number -> the columns of a live row.
  FoundMaps maps_;
  Keys keys_;
  Keys identities_;
  ByteRows encoded_;
  ByteRows values_;
  std::vector<std::string_view> views_;
};

}  // namespace

OperatorOr MakeRemember(OperatorContext& context) {
  const v1::RememberSpec& spec = context.spec.remember();
  WEIR_RETURN_IF_ERROR(context.ColumnsType(0, SpanOf(spec.keys())).status());
  WEIR_ASSIGN_OR_RETURN(const Type key_type, context.ColumnsType(0, SpanOf(spec.identity())));
  WEIR_ASSIGN_OR_RETURN(Type value_type, context.ColumnsType(0, SpanOf(spec.columns())));
  WEIR_RETURN_IF_ERROR(context.CheckOutput(context.input_types[0].fields()));
  WEIR_ASSIGN_OR_RETURN(
      MapState* const table,
      context.state.DeclareMaps({"remembered", key_type, OpaqueLayout(value_type), context.spec.state_ttl_ms()}));
  return std::make_unique<Remember>(context, std::move(value_type), *table);
}

}  // namespace weir
