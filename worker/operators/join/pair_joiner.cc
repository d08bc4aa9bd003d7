#include "worker/operators/join/pair_joiner.h"

#include <algorithm>
#include <iterator>
#include <set>

#include "common/base/cancel.h"
#include "worker/operators/failed_rows.h"
#include "worker/operators/rows/row_bytes.h"

namespace weir {
namespace {

void AppendTaken(const Batch& from, Rows rows, Batch& to) {
  uint32_t next = 0;
  const bool whole = rows.size() == from.size && std::ranges::all_of(rows, [&](uint32_t row) { return row == next++; });
  for (const ColumnPtr& column : from.columns) to.columns.push_back(whole ? column : column->Take(rows));
}

Batch SideBySide(int probing_side, const Batch& probe, Rows probe_rows, const Batch& stored, Rows stored_rows) {
  Batch pairs{.size = probe_rows.size()};
  if (probing_side == kLeftSide) AppendTaken(probe, probe_rows, pairs);
  AppendTaken(stored, stored_rows, pairs);
  if (probing_side == kRightSide) AppendTaken(probe, probe_rows, pairs);
  return pairs;
}

// As `SELECT *` names them: id, id0.
Type WithUniqueNames(const Type& row) {
  std::vector<Field> fields(row.fields().begin(), row.fields().end());
  std::set<std::string> taken;
  for (Field& field : fields) {
    const std::string name = field.name;
    for (int suffix = 0; !taken.insert(field.name).second; ++suffix) field.name = name + std::to_string(suffix);
  }
  return Type::Row(std::move(fields));
}

int64_t StoredMatchesOf(const StoredRow& row) { return LoadOrdered(row.item->value().data()); }

}  // namespace

StatusOr<PairJoiner> PairJoiner::Make(OperatorContext& context, const v1::JoinCondition& condition, Alone alone) {
  WEIR_ASSIGN_OR_RETURN(JoinShape shape, JoinShape::Make(context, condition));
  std::optional<Residual> residual;
  if (condition.has_residual()) {
    WEIR_ASSIGN_OR_RETURN(residual, CompileResidual(context, condition.residual()));
  }
  return PairJoiner(context, std::move(shape), alone, std::move(residual));
}

StatusOr<PairJoiner::Residual> PairJoiner::CompileResidual(const OperatorContext& context,
                                                           const v1::Expression& condition) {
  const Type pair = WithUniqueNames(PairType(context));
  const size_t left_width = context.input_types[kLeftSide].fields().size();
  std::set<uint32_t> read;
  for (const v1::Expression::Node& node : condition.nodes()) {
    if (node.has_column()) read.insert(node.column());
  }
  Residual residual = {.pair = pair};
  for (const uint32_t column : read) {
    if (column >= pair.fields().size()) return InvalidArgument("the inputs of a join have no column {}", column);
    residual.fields.push_back(pair.fields()[column]);
    const bool is_left = column < left_width;
    residual.columns[is_left ? kLeftSide : kRightSide].push_back(is_left ? column : column - left_width);
  }
  google::protobuf::RepeatedPtrField<v1::Expression> projections;
  *projections.Add() = condition;
  for (v1::Expression::Node& node : *projections[0].mutable_nodes()) {
    if (node.has_column()) node.set_column(std::distance(read.begin(), read.find(node.column())));
  }
  Type result;
  WEIR_ASSIGN_OR_RETURN(residual.evaluator,
                        CompileProtos(nullptr, projections, Type::Row(residual.fields), context.eval, &result));
  if (result.child(0).layout() != Layout::kBool) return InvalidArgument("a join condition must be BOOLEAN");
  return residual;
}

PairJoiner::PairJoiner(OperatorContext& context, JoinShape shape, Alone alone, std::optional<Residual> residual)
    : context_(&context),
      shape_(std::move(shape)),
      alone_(alone),
      residual_(std::move(residual)),
      row_types_(context.input_types),
      batch_rows_(context.batch_rows),
      alone_rows_(context) {}

void PairJoiner::Begin(int side, const Batch& probe, Output& out) {
  side_ = side;
  probe_ = &probe;
  out_ = &out;
  shows_pairs_ = shape_.shows_pairs();
  closes_rows_ = alone_ != Alone::kNone && shape_.CountsMatches(side);
  keeps_tallies_ = alone_ != Alone::kProbing && shape_.CountsMatches(1 - side);
  probe_matches_.assign(probe.size, 0);
  first_open_row_ = 0;
}

Status PairJoiner::End() {
  CloseUpTo(probe_->size);
  return EndBlock(nullptr);
}

Status PairJoiner::AddCandidates(uint32_t row, Range stored, bool is_first, bool is_last) {
  if (OneCandidateIsEnough()) stored.size = std::min(stored.size, 1U);
  for (uint32_t index = stored.offset; index < stored.offset + stored.size; ++index) {
    if (candidate_probes_.size() >= batch_rows_) WEIR_RETURN_IF_ERROR(JoinCandidates());
    if (OneMatchIsEnough() && probe_matches_[row] > 0) break;
    candidate_probes_.push_back(row);
    candidate_stored_.push_back(index);
  }
  // A padded row must be gone before any pair that replaces it, and a retraction has its number from the start. Without
  // pairs, all rows wait for the last block, which keeps the two rows of an update together.
  const bool closes_early = shows_pairs_ && IsRetraction(probe_->change(row));
  if (closes_rows_ && (closes_early ? is_first : is_last)) closing_.push_back(row);
  return OkStatus();
}

Status PairJoiner::EndBlock(MapState* table) {
  WEIR_RETURN_IF_ERROR(JoinCandidates());
  if (!tallies_.empty()) WEIR_RETURN_IF_ERROR(SaveTallies(*table));
  block_.clear();
  block_bytes_ = 0;
  decoded_.reset();
  tallies_.clear();
  return OkStatus();
}

const Batch& PairJoiner::DecodedBlock() {
  if (decoded_) return *decoded_;
  views_.resize(block_.size());
  std::ranges::transform(block_, views_.begin(), &StoredRow::bytes);
  return decoded_.emplace(DecodeBatch(row_types_[1 - side_], views_));
}

Status PairJoiner::JoinCandidates() {
  WEIR_RETURN_IF_ERROR(CheckCancelled());
  if (residual_ && !candidate_probes_.empty()) WEIR_RETURN_IF_ERROR(DropFailedCandidates());
  if (keeps_tallies_ && tallies_.empty() && !candidate_probes_.empty()) StartTallies();

  if (closes_rows_ || keeps_tallies_ || !shows_pairs_) {
    auto closing = closing_.begin();
    for (size_t i = 0; i < candidate_probes_.size(); ++i) {
      while (closing != closing_.end() && *closing < candidate_probes_[i]) ShowIfAlone(*closing++);
      CountMatch(candidate_probes_[i], candidate_stored_[i]);
    }
    while (closing != closing_.end()) ShowIfAlone(*closing++);
  } else {
    shown_probes_.swap(candidate_probes_);
    shown_stored_.swap(candidate_stored_);
    for (const uint32_t row : shown_probes_) ++probe_matches_[row];
    if (!probe_->changes.empty()) {
      for (const uint32_t row : shown_probes_) shown_changes_.push_back(probe_->changes[row]);
    }
  }
  candidate_probes_.clear();
  candidate_stored_.clear();
  closing_.clear();
  return EmitShown();
}

Status PairJoiner::DropFailedCandidates() {
  const Batch pairs = SideBySide(side_, probe_->Select(residual_->columns[side_]), candidate_probes_,
                                 DecodedBlock().Select(residual_->columns[1 - side_]), candidate_stored_);
  std::vector<uint32_t> failed;
  const auto set_aside = [&](const RowFailure& failure) {
    failed.push_back(failure.row);
    return SetPairAside(failure);
  };
  WEIR_ASSIGN_OR_RETURN(const Batch verdicts, residual_->evaluator->Evaluate(pairs, set_aside));
  EraseAt(failed, candidate_probes_);
  EraseAt(failed, candidate_stored_);
  TrueRows(verdicts.column(0), matching_);
  for (size_t i = 0; i < matching_.size(); ++i) {
    candidate_probes_[i] = candidate_probes_[matching_[i]];
    candidate_stored_[i] = candidate_stored_[matching_[i]];
  }
  candidate_probes_.resize(matching_.size());
  candidate_stored_.resize(matching_.size());
  return OkStatus();
}

Status PairJoiner::SetPairAside(const RowFailure& failure) {
  const uint32_t probing = candidate_probes_[failure.row];
  Batch pair = SideBySide(side_, *probe_, {&probing, 1}, DecodedBlock(), {&candidate_stored_[failure.row], 1});
  pair.changes = {probe_->change(probing)};
  return SetAsideOrFail(*context_, LetterOfRow(residual_->pair, pair, 0, ReasonOf(failure, residual_->fields)));
}

void PairJoiner::StartTallies() {
  for (const StoredRow& row : block_) {
    const int64_t matches = StoredMatchesOf(row);
    tallies_.push_back({matches, alone_ == Alone::kAll && shape_.ShowsAlone(1 - side_, matches)});
  }
}

void PairJoiner::CountMatch(uint32_t row, uint32_t stored) {
  const Change change = probe_->change(row);
  // Under kAll, a retraction has the number that was stored with its row.
  if (!IsRetraction(change) || alone_ != Alone::kAll) ++probe_matches_[row];
  if (keeps_tallies_) {
    Tally& tally = tallies_[stored];
    tally.matches = std::max<int64_t>(0, tally.matches + (IsRetraction(change) ? -1 : 1));
    // A padded row goes before the pair that replaces it, but comes back only after the whole block,
    // so that an update of its one match does not show it in between.
    if (tally.shown && shows_pairs_ && !IsRetraction(change)) {
      Show(kNullRow, stored, Change::kDelete);
      tally.shown = false;
    }
  }
  if (shows_pairs_) Show(row, stored, change);
}

void PairJoiner::ShowIfAlone(uint32_t row) {
  if (shape_.ShowsAlone(side_, probe_matches_[row])) Show(row, kNullRow, probe_->change(row));
}

void PairJoiner::Show(uint32_t row, uint32_t stored, Change change) {
  shown_probes_.push_back(row);
  shown_stored_.push_back(stored);
  shown_changes_.push_back(change);
}

Status PairJoiner::EmitShown() {
  for (size_t first = 0; first < shown_probes_.size(); first += batch_rows_) {
    const size_t count = std::min(batch_rows_, shown_probes_.size() - first);
    const Rows probe_rows = Rows(shown_probes_).subspan(first, count);
    // SEMI and ANTI show only probing rows here.
    Batch batch = shape_.shows_pairs() ? SideBySide(side_, *probe_, probe_rows, DecodedBlock(),
                                                    Rows(shown_stored_).subspan(first, count))
                                       : probe_->Take(probe_rows);
    if (!shown_changes_.empty()) {
      const auto changes = std::span(shown_changes_).subspan(first, count);
      if (std::ranges::any_of(changes, [](Change change) { return change != Change::kInsert; }))
        batch.changes.assign(changes.begin(), changes.end());
    }
    WEIR_RETURN_IF_ERROR(out_->Emit(batch));
  }
  shown_probes_.clear();
  shown_stored_.clear();
  shown_changes_.clear();
  return OkStatus();
}

Status PairJoiner::SaveTallies(MapState& table) {
  Concatenator value;
  for (size_t i = 0; i < block_.size(); ++i) {
    const StoredRow& row = block_[i];
    const Tally& tally = tallies_[i];
    if (alone_ == Alone::kAll && shape_.ShowsAlone(1 - side_, tally.matches) != tally.shown) {
      WEIR_RETURN_IF_ERROR(AddAlone(1 - side_, tally.shown ? Change::kDelete : Change::kInsert, row.bytes, *out_));
    }
    const int64_t before = StoredMatchesOf(row);
    if (tally.matches == before || (alone_ == Alone::kNone && before > 0)) continue;
    table.Put(*row.map, row.item->key(),
              value(OrderedBytes(tally.matches), row.item->value().substr(OrderedBytes::kSize)));
  }
  return Flush(*out_);
}

}  // namespace weir
