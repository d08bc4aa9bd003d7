#include "common/connector/source.h"

#include "common/data/type_proto.h"
#include "common/data/wire.h"
#include "weir/v1/operators.pb.h"

namespace weir {

StatusOr<std::vector<ColumnFilter>> FiltersOf(const v1::SourceSpec& spec) {
  using Test = ColumnFilter::Test;
  Status malformed = InvalidArgument("malformed job graph: a filter does not fit its source");
  WEIR_ASSIGN_OR_RETURN(const Type read_type, TypeFromProto(spec.read_type()));
  std::vector<ColumnFilter> filters;
  for (const v1::SourceSpec::ColumnFilter& filter : spec.filters()) {
    const std::optional<size_t> field = read_type.FindField(filter.column());
    if (!field || filter.test() > static_cast<uint32_t>(Test::kIsNotNull)) return malformed;
    const auto test = static_cast<Test>(filter.test());
    const StatusOr<Batch> values = DecodeBatch(filter.values(), Type::Row({read_type.fields()[*field]}));
    const bool compares = test >= Test::kLess && test <= Test::kAtLeast;
    if (!values.ok() || (compares && values->size != 1) || !ColumnFilter::Suits(read_type.child(*field)))
      return malformed;
    filters.push_back({filter.column(), test, values->columns[0]});
  }
  return filters;
}

}  // namespace weir
