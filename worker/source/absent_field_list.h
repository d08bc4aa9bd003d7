#pragma once

#include "common/base/utf8.h"
#include "common/connector/reader.h"
#include "common/net/reports/absent_fields.h"

namespace weir {

// The declared fields that no record of any of a subtask's splits has had.
class AbsentFieldList {
 public:
  void Note(const ReadResult& result) {
    const bool all_seen = known_.has_absent() && known_.absent().fields().empty();
    if (all_seen || result.batch.size == 0) return;
    v1::OperatorMetrics::AbsentFields more;
    for (const AbsentField& absent : result.absent_fields) {
      v1::OperatorMetrics::AbsentField& field = *more.add_fields();
      field.set_path(RepairUtf8(absent.path));
      field.set_had_chance(absent.had_chance);
      field.set_nearest(RepairUtf8(absent.nearest));
    }
    NarrowAbsentFields(more, known_);
  }

  void Describe(v1::OperatorMetrics& metrics) const { metrics.MergeFrom(known_); }

 private:
  v1::OperatorMetrics known_;
};

}  // namespace weir
