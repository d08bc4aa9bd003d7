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
      : final_only_(context.spec.final_only()),
        joiner_(std::move(joiner)),
        sides_{std::move(left), std::move(right)},
        keys_(context.key_group_count),
        by_key_(context.key_group_count) {}

  Status Process(int side, const Batch& input, Output& out) override {
    Batch batch = NetChanges(input);
    Encode(side, batch);
    const bool retracts = HasRetractions(batch);
    if (retracts) WEIR_RETURN_IF_ERROR(RemoveRetracted(side, batch));

    joiner_.Begin(side, batch, out);
    for (uint32_t row = 0; retracts && row < batch.size; ++row) joiner_.SetProbeMatches(row, retracted_matches_[row]);
    WEIR_RETURN_IF_ERROR(sides_[1 - side].Meet(joiner_, by_key_));
    return StoreAdded(side, batch, out);
  }

  Status Finish(Output& out) override {
    for (const int side : {kLeftSide, kRightSide}) {
      if (!final_only_ || !joiner_.shape().ShowsAlone(side, 0)) continue;
      WEIR_RETURN_IF_ERROR(
          sides_[side].ForEachUnmatched([&](std::string_view row) { return joiner_.EmitAlone(side, row, 0, out); }));
    }
    return joiner_.Flush(out);
  }

 private:
  void Encode(int side, const Batch& batch) {
    keys_.Encode(batch, joiner_.shape().keys(side));
    by_key_.Build(keys_);
    EncodeRows(batch.columns, batch.size, rows_);
  }

  // Takes the retracted rows out of state, and the retractions of unknown rows out of `batch`.
  Status RemoveRetracted(int side, Batch& batch) {
    WEIR_RETURN_IF_ERROR(sides_[side].maps().Find(by_key_.keys(), Access::kRead));
    chosen_.clear();
    retracted_matches_.clear();
    for (uint32_t row = 0; row < batch.size; ++row) {
      std::optional<int64_t> matches = 0;
      if (IsRetraction(batch.change(row)) && !joiner_.shape().HasNullKey(side, batch, row)) {
        WEIR_ASSIGN_OR_RETURN(matches, sides_[side].Remove(by_key_.key_of(row), rows_[row]));
      }
      if (!matches) continue;
      chosen_.push_back(row);
      retracted_matches_.push_back(*matches);
    }
    if (chosen_.size() == batch.size) return OkStatus();
    batch = batch.Take(chosen_);
    Encode(side, batch);
    return OkStatus();
  }

  Status StoreAdded(int side, const Batch& batch, Output& out) {
    WEIR_RETURN_IF_ERROR(sides_[side].maps().Find(by_key_.keys(), Access::kAppend));
    for (size_t key = 0; key < by_key_.size(); ++key) {
      Rows added = by_key_.rows(key);
      if (joiner_.shape().HasNullKey(side, batch, added[0])) {
        // These can never match, so they need not wait for the end.
        for (const uint32_t row : final_only_ ? added : Rows())
          WEIR_RETURN_IF_ERROR(joiner_.EmitAlone(side, rows_[row], 0, out));
        continue;
      }
      if (!batch.changes.empty()) {
        chosen_.assign(added.begin(), added.end());
        std::erase_if(chosen_, [&](uint32_t row) { return IsRetraction(batch.changes[row]); });
        added = chosen_;
      }
      sides_[side].Add(key, rows_, added, [&](uint32_t row) { return joiner_.probe_matches(row); });
    }
    return joiner_.Flush(out);
  }

  // Rows without a match wait for the end of the input.
  const bool final_only_;
  PairJoiner joiner_;
  std::array<JoinRows, 2> sides_;

  Keys keys_;
  RowsByKey by_key_;
  ByteRows rows_;
  std::vector<uint32_t> chosen_;
  std::vector<int64_t> retracted_matches_;
};

}  // namespace

OperatorOr MakeJoin(OperatorContext& context) {
  const v1::JoinCondition& condition = context.spec.join().condition();
  const bool final_only = context.spec.final_only();
  const PairJoiner::Alone alone = final_only ? PairJoiner::Alone::kNone : PairJoiner::Alone::kAll;
  WEIR_ASSIGN_OR_RETURN(PairJoiner joiner, PairJoiner::Make(context, condition, alone));
  const JoinShape& shape = joiner.shape();
  if (final_only && (shape.ShowsAlone(kLeftSide, 1) || context.spec.inputs(kLeftSide).updating() ||
                     context.spec.inputs(kRightSide).updating())) {
    return InvalidArgument("malformed job graph: a join that waits for the end takes only inserts, and is not SEMI");
  }
  if (!shape.shows_pairs() && !condition.has_residual()) return MakeExistenceJoin(context, shape);
  WEIR_ASSIGN_OR_RETURN(JoinRows left,
                        JoinRows::Make(context, kLeftSide, shape.key_type(), shape.CountsMatches(kLeftSide)));
  WEIR_ASSIGN_OR_RETURN(JoinRows right,
                        JoinRows::Make(context, kRightSide, shape.key_type(), shape.CountsMatches(kRightSide)));
  return std::make_unique<RegularJoin>(context, std::move(joiner), std::move(left), std::move(right));
}

}  // namespace weir
