#include "worker/operators/basic.h"
#include "worker/operators/operator.h"

namespace weir {

OperatorOr MakeOperator(OperatorContext& context) {
  switch (context.spec.spec_case()) {
    case v1::Operator::kCalc: return MakeCalc(context);
    case v1::Operator::kUnionAll: return MakeUnion(context);
    case v1::Operator::kSink: return MakeSinkOperator(context);
    case v1::Operator::kCollect: return MakeCollect(context);
    default: return Unsupported("this worker has no such operator; it may be older than the client");
  }
}

}  // namespace weir
