// Joins of inputs that are kept for ever, or until their TTL. A retraction of a row that is not in
// state, because it expired or was never added, is ignored.
#include <array>
#include <vector>

#include "worker/operators/join/existence_join.h"
#include "worker/operators/join/join_rows.h"
#include "worker/operators/join/pair_joiner.h"
#include "worker/operators/registry.h"
#include "worker/operators/rows/net_changes.h"
#include "worker/operators/rows/rows_by_key.h"

namespace weir {
namespace {

class RegularJoin final : public Operator {
 public:
  RegularJoin(const OperatorContext& context, PairJoiner joiner, JoinRows left, JoinRows right)
      : joiner_(std::move(joiner)),
        sides_{std::move(left), std::move(right)},
        keys_(context.key_group_count),
        by_key_(context.key_group_count) {}

  Status Process(int side, const Batch& input, Output& out) override {
    Batch batch = NetChanges(input);
    WEIR_RETURN_IF_ERROR(LookUp(side, batch));
    const bool retracts = HasRetractions(batch);
    if (retracts) WEIR_RETURN_IF_ERROR(RemoveRetracted(side, batch));

    JoinRows& other = sides_[1 - side];
    WEIR_RETURN_IF_ERROR(other.table().Find(by_key_.keys(), Access::kRead, other_maps_));
    joiner_.Begin(side, batch, out);
    for (uint32_t row = 0; row < batch.size; ++row) {
      if (retracts) joiner_.SetProbeMatches(row, retracted_matches_[row]);
      // The other side has no rows under a key with a NULL that matches nothing.
      WEIR_RETURN_IF_ERROR(other.ForEach(*other_maps_[by_key_.key_of(row)],
                                         [&](const StoredRow& stored) { return joiner_.AddCandidate(row, stored); }));
    }
    WEIR_RETURN_IF_ERROR(joiner_.End());
    WEIR_RETURN_IF_ERROR(joiner_.SaveStoredMatches(other.table(), out));
    StoreAdded(side, batch);
    return OkStatus();
  }

 private:
  Status LookUp(int side, const Batch& batch) {
    keys_.Encode(batch, joiner_.shape().keys(side));
    by_key_.Build(keys_);
    EncodeRows(batch.columns, batch.size, rows_);
    return sides_[side].table().Find(by_key_.keys(), HasRetractions(batch) ? Access::kWrite : Access::kAppend,
                                     own_maps_);
  }

  // Takes the retracted rows out of state, and the retractions of unknown rows out of `batch`.
  Status RemoveRetracted(int side, Batch& batch) {
    chosen_.clear();
    retracted_matches_.clear();
    for (uint32_t row = 0; row < batch.size; ++row) {
      std::optional<int64_t> matches = 0;
      if (IsRetraction(batch.change(row)) && !joiner_.shape().HasNullKey(side, batch, row)) {
        matches = sides_[side].Remove(*own_maps_[by_key_.key_of(row)], rows_[row]);
      }
      if (!matches) continue;
      chosen_.push_back(row);
      retracted_matches_.push_back(*matches);
    }
    if (chosen_.size() == batch.size) return OkStatus();
    batch = batch.Take(chosen_);
    return LookUp(side, batch);
  }

  void StoreAdded(int side, const Batch& batch) {
    for (size_t key = 0; key < by_key_.size(); ++key) {
      Rows added = by_key_.rows(key);
      if (joiner_.shape().HasNullKey(side, batch, added[0])) continue;
      if (!batch.changes.empty()) {
        chosen_.assign(added.begin(), added.end());
        std::erase_if(chosen_, [&](uint32_t row) { return IsRetraction(batch.changes[row]); });
        added = chosen_;
      }
      sides_[side].Add(*own_maps_[key], rows_, added, [&](uint32_t row) { return joiner_.probe_matches(row); });
    }
  }

  PairJoiner joiner_;
  std::array<JoinRows, 2> sides_;

  Keys keys_;
  RowsByKey by_key_;
  ByteRows rows_;
  std::vector<StateMap*> own_maps_;
  std::vector<StateMap*> other_maps_;
  std::vector<uint32_t> chosen_;
  std::vector<int64_t> retracted_matches_;
};

}  // namespace

OperatorOr MakeJoin(OperatorContext& context) {
  const v1::JoinCondition& condition = context.spec.join().condition();
  WEIR_ASSIGN_OR_RETURN(PairJoiner joiner, PairJoiner::Make(context, condition, PairJoiner::Alone::kAll));
  const JoinShape& shape = joiner.shape();
  if (!shape.shows_pairs() && !condition.has_residual()) return MakeExistenceJoin(context, shape);
  WEIR_ASSIGN_OR_RETURN(JoinRows left,
                        JoinRows::Make(context, kLeftSide, shape.key_type(), shape.CountsMatches(kLeftSide)));
  WEIR_ASSIGN_OR_RETURN(JoinRows right,
                        JoinRows::Make(context, kRightSide, shape.key_type(), shape.CountsMatches(kRightSide)));
  return std::make_unique<RegularJoin>(context, std::move(joiner), std::move(left), std::move(right));
}

}  // namespace weir
