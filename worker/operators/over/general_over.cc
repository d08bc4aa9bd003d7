#include <algorithm>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "worker/operators/order/bookmarks.h"
#include "worker/operators/over/over.h"
#include "worker/operators/over/over_scan.h"
#include "worker/operators/over/reach.h"
#include "worker/operators/registry.h"
#include "worker/operators/rows/row_emitter.h"
#include "worker/operators/rows/rows_by_key.h"
#include "worker/operators/rows/sorted_rows.h"
#include "worker/state/map_walk.h"

namespace weir {
namespace {

// Which rows of its partition a change can give other results.
enum class Effect : uint8_t {
  // Those that have it within reach.
  kNearby,
  // Those, and all later ones. The rows before are summed up in a mark.
  kOnward,
  // Any row; or else the earlier rows cannot be summed up.
  kEverywhere,
};

Effect EffectOf(const OverFunctions& functions) {
  const v1::OverSpec::Frame& frame = functions.frame();
  const bool has_frames = !functions.aggregates().calls().empty();
  if (has_frames && !frame.has_upper()) return Effect::kEverywhere;
  if (!has_frames || frame.has_lower()) return functions.has_ranks() ? Effect::kOnward : Effect::kNearby;
  return frame.upper() == 0 && functions.aggregates().all_plain_folds() ? Effect::kOnward : Effect::kEverywhere;
}

// Keeps all rows, each with the results that it was emitted with. The rows that changes may have touched are computed
// anew at the next flush, so that many batches share the cost.
class GeneralOver final : public Operator {
 public:
  GeneralOver(OperatorContext& context, OverFunctions functions, DistinctFrames distinct, MapState& table,
              MapState* marks)
      : context_(context),
        functions_(std::move(functions)),
        effect_(EffectOf(functions_)),
        back_(Reach::Back(functions_, FirstSortKey(context))),
        ahead_(Reach::Ahead(functions_, FirstSortKey(context))),
        distinct_(std::move(distinct)),
        table_(table),
        marks_(marks),
        item_keys_(context.state, context.spec.inputs(0).updating()),
        emitter_(context),
        keys_(context.key_group_count),
        changed_(context.key_group_count),
        by_partition_(context.key_group_count) {}

  Status Process(int /*input*/, const Batch& batch, Output& out) override {
    keys_.Encode(batch, SpanOf(context_.spec.over().keys()));
    functions_.order().Encode(batch, sort_keys_);
    EncodeRows(batch.columns, batch.size, rows_);
    WEIR_RETURN_IF_ERROR(table_.Find(keys_, batch.changes.empty() ? Access::kAppend : Access::kWrite, maps_));
    for (size_t row = 0; row < batch.size; ++row) {
      if (IsRetraction(batch.change(row))) {
        WEIR_RETURN_IF_ERROR(Retract(row, out));
      } else {
        const std::string_view key = item_keys_.NewKey(sort_keys_[row], rows_[row]);
        table_.Add(*maps_[row], key, ValueOf(rows_[row], ""));
        NoteChange(row, key);
      }
    }
    if (effect_ != Effect::kNearby && ChangedBytes() >= kBatchBytes / 2) KeepFirstChanges();
    return ChangedBytes() < kBatchBytes ? OkStatus() : Flush(out);
  }

  Status Flush(Output& out) override {
    if (changed_.size() == 0) return OkStatus();
    by_partition_.Build(changed_);
    std::vector<ItemStretch> stretches;
    for (size_t partition = 0; partition < by_partition_.size(); ++partition) {
      WEIR_RETURN_IF_ERROR(AddStretches(partition, stretches));
      constexpr size_t kStretchesPerScan = 4096;
      if (stretches.size() >= kStretchesPerScan || partition + 1 == by_partition_.size())
        WEIR_RETURN_IF_ERROR(Recompute(std::exchange(stretches, {}), out));
    }
    changed_.Clear();
    changed_items_.Clear();
    return emitter_.Flush(out);
  }

 private:
  static Type FirstSortKey(const OperatorContext& context) {
    const v1::OverSpec& spec = context.spec.over();
    return spec.order().empty() ? Type() : context.input_types[0].child(spec.order(0).column());
  }

  // An item's value is (row, results, the size of the row).
  std::string_view ValueOf(std::string_view row, std::string_view results) {
    return value_(row, results, OrderedBytes(std::ssize(row)));
  }
  static std::string_view RowIn(std::string_view value) {
    return value.substr(0, LoadOrdered(value.data() + value.size() - OrderedBytes::kSize));
  }
  static std::string_view ResultsIn(std::string_view value) {
    return WithoutSuffix(value, OrderedBytes::kSize).substr(RowIn(value).size());
  }

  Status Retract(size_t row, Output& out) {
    StateMap& map = *maps_[row];
    const auto item = item_keys_.Find(map, sort_keys_[row], rows_[row], [](const MapItem*) { return true; });
    if (item == map.end()) return OkStatus();
    const std::string_view value = (*item)->value();
    if (!ResultsIn(value).empty())
      WEIR_RETURN_IF_ERROR(emitter_.Add(out, Change::kDelete, RowIn(value), ResultsIn(value)));
    NoteChange(row, (*item)->key());
    table_.Erase(map, item);
    return OkStatus();
  }

  void NoteChange(size_t row, std::string_view item_key) {
    changed_.AddFrom(keys_, row);
    changed_items_.Add(item_key);
  }

  size_t ChangedBytes() const { return changed_.bytes().byte_size() + changed_items_.byte_size(); }

  std::string_view FirstChange(size_t partition) const {
    const auto item_of = [&](uint32_t change) { return changed_items_[change]; };
    return item_of(std::ranges::min(by_partition_.rows(partition), {}, item_of));
  }

  void KeepFirstChanges() {
    by_partition_.Build(changed_);
    ByteRows first_items;
    changed_.Clear();
    for (size_t partition = 0; partition < by_partition_.size(); ++partition) {
      changed_.AddFrom(by_partition_.keys(), partition);
      first_items.Add(FirstChange(partition));
    }
    changed_items_ = std::move(first_items);
  }

  Status AddStretches(size_t partition, std::vector<ItemStretch>& stretches) {
    ItemStretch whole = {.group = by_partition_.keys().group(partition),
                         .key = std::string(by_partition_.keys()[partition])};
    if (effect_ == Effect::kEverywhere) {
      stretches.push_back(std::move(whole));
      return OkStatus();
    }
    if (effect_ == Effect::kOnward) return AddRest(std::move(whole), FirstChange(partition), stretches);
    changes_.clear();
    for (const uint32_t change : by_partition_.rows(partition)) changes_.push_back(changed_items_[change]);
    std::ranges::sort(changes_);
    return AddSurroundings(whole, stretches);
  }

  // The rows that have one of `changes_` within reach, with all that they need. No row is wanted twice.
  Status AddSurroundings(const ItemStretch& whole, std::vector<ItemStretch>& stretches) {
    PartitionKeys keys(context_.state, table_, whole.group, whole.key);
    std::string last;
    for (auto change = changes_.begin(); change != changes_.end();) {
      WEIR_ASSIGN_OR_RETURN(const std::string first, keys.Back(*change, ahead_));
      if (first > last) {
        ItemStretch& added = stretches.emplace_back(whole);
        WEIR_ASSIGN_OR_RETURN(added.items.from, keys.Back(first, back_));
        added.wanted.from = first;
      }
      // The stretch takes in the changes up to the first row that it does not read, and only the last of them can reach
      // further. So no row is stepped over for each of many changes near it.
      std::string last_needed;
      while (true) {
        WEIR_ASSIGN_OR_RETURN(last, keys.Ahead(*change, back_));
        WEIR_ASSIGN_OR_RETURN(last_needed, keys.Ahead(last, ahead_));
        if (++change == changes_.end()) break;
        WEIR_ASSIGN_OR_RETURN(const std::optional<std::string> unread, keys.AtOrAfter(KeyAfter(last_needed)));
        const auto beyond = unread ? std::upper_bound(change, changes_.end(), *unread) : changes_.end();
        if (beyond == change) break;
        change = beyond - 1;
      }
      stretches.back().wanted.until = KeyAfter(last);
      stretches.back().items.until = KeyAfter(last_needed);
    }
    return OkStatus();
  }

  // The rows from the last mark that the changes leave true. The later marks go.
  Status AddRest(ItemStretch stretch, std::string_view first_change, std::vector<ItemStretch>& stretches) {
    PartitionKeys keys(context_.state, table_, stretch.group, stretch.key);
    WEIR_ASSIGN_OR_RETURN(const std::string first, keys.Back(first_change, ahead_));
    const std::string_view touched = SortKeyIn(first);
    keys_.Clear();
    keys_.Add(stretch.group, stretch.key);
    WEIR_RETURN_IF_ERROR(marks_->Find(keys_, Access::kAppend, maps_));
    const auto next_mark = maps_[0]->LowerBound(touched);
    if (const auto mark = std::prev(next_mark); mark != maps_[0]->end()) {
      stretch.wanted.from = KeyAfter((*mark)->key());
      stretch.summary = (*mark)->value();
    }
    if (next_mark != maps_[0]->end()) {
      WEIR_RETURN_IF_ERROR(WalkMap(context_.state, *marks_,
                                   {.group = stretch.group, .key = stretch.key, .from = touched, .erases = true},
                                   [](StateMap&, MapItems) { return true; }));
    }
    if (!stretch.summary.empty()) {
      WEIR_ASSIGN_OR_RETURN(const std::optional<std::string> first_wanted, keys.AtOrAfter(stretch.wanted.from));
      if (!first_wanted) return OkStatus();
      WEIR_ASSIGN_OR_RETURN(stretch.items.from, keys.Back(*first_wanted, back_));
    }
    stretches.push_back(std::move(stretch));
    return OkStatus();
  }

  Status Recompute(const std::vector<ItemStretch>& stretches, Output& out) {
    while (true) {
      OverScan scan(context_, functions_, distinct_, table_, SortedBlocks::Maps::kOfOnePartition, stretches);
      StatusOr<bool> has_rows;
      while ((has_rows = scan.Step()).value_or(false)) WEIR_RETURN_IF_ERROR(Update(scan, out));
      if (!scan.has_lost_rows()) return has_rows.status();
    }
  }

  // Emits and stores those results of the scan's step that have changed.
  Status Update(const OverScan& scan, Output& out) {
    const RowBlock& block = scan.block();
    const Rows rows = scan.rows();
    EncodeRows(std::span(scan.output().columns).subspan(block.rows.columns.size()), rows.size(), results_);
    keys_.Clear();
    for (const uint32_t row : rows) keys_.Add(scan.StretchOf(row).group, scan.StretchOf(row).key);
    WEIR_RETURN_IF_ERROR(table_.Find(keys_, Access::kAppend, maps_));
    for (size_t i = 0; i < rows.size(); ++i) {
      const std::string_view row = RowIn(block.values[rows[i]]);
      const std::string_view old = ResultsIn(block.values[rows[i]]);
      if (old == results_[i]) continue;
      if (!old.empty()) WEIR_RETURN_IF_ERROR(emitter_.Add(out, Change::kUpdateBefore, row, old));
      WEIR_RETURN_IF_ERROR(emitter_.Add(out, old.empty() ? Change::kInsert : Change::kUpdateAfter, row, results_[i]));
      table_.Put(*maps_[i], block.keys[rows[i]], ValueOf(row, results_[i]));
    }
    return marks_ != nullptr ? AddMarks(scan) : OkStatus();
  }

  // At the ends of groups of peers, one for each so many rows of a partition.
  Status AddMarks(const OverScan& scan) {
    constexpr int64_t kRowsPerMark = 30;
    const RowBlock& block = scan.block();
    std::vector<uint32_t> places;
    keys_.Clear();
    for (uint32_t i = 0; i < scan.rows().size(); ++i) {
      const uint32_t row = scan.rows()[i];
      const bool ends_peers = row + 1 < block.rows.size && block.peer_groups[row + 1] != block.peer_groups[row];
      const int64_t rows_before = scan.ranks().RankAt(i) - 1;
      if (!ends_peers || rows_before / kRowsPerMark == scan.ranks().CountsAt(i).rows / kRowsPerMark) continue;
      places.push_back(i);
      keys_.Add(scan.StretchOf(row).group, scan.StretchOf(row).key);
    }
    if (places.empty()) return OkStatus();
    scan.Summarize(places, results_);
    WEIR_RETURN_IF_ERROR(marks_->Find(keys_, Access::kAppend, maps_));
    for (size_t i = 0; i < places.size(); ++i) marks_->Put(*maps_[i], block.keys[scan.rows()[places[i]]], results_[i]);
    return OkStatus();
  }

  OperatorContext& context_;
  const OverFunctions functions_;
  const Effect effect_;
  const Reach back_;
  const Reach ahead_;
  DistinctFrames distinct_;
  MapState& table_;
  // For kOnward: partition -> the item key of some rows -> their ItemStretch::summary. Any of them may be missing.
  MapState* marks_;
  SortedRowKeys item_keys_;
  RowEmitter emitter_;
  Keys keys_;
  // The partition and the item key of each change since the last flush.
  Keys changed_;
  ByteRows changed_items_;

  RowsByKey by_partition_;
  std::vector<std::string_view> changes_;
  ByteRows sort_keys_;
  ByteRows rows_;
  ByteRows results_;
  std::vector<StateMap*> maps_;
  Concatenator value_;
};

}  // namespace

OperatorOr MakeGeneralOver(OperatorContext& context) {
  WEIR_ASSIGN_OR_RETURN(const Type key_type, context.ColumnsType(0, SpanOf(context.spec.over().keys())));
  WEIR_ASSIGN_OR_RETURN(OverFunctions functions, OverFunctions::Make(context));
  const Type& input = context.input_types[0];
  const std::span<const Field> results = context.output_type.fields().subspan(input.fields().size());
  StateLayout layout = SortedRowKeys::LayoutOf({part::Keys(key_type)}, input);
  layout.value = {part::Row(input, v1::TableLayout::AT_END),
                  part::Columns(Type::Row({results.begin(), results.end()}))};
  const Type ordered_by = functions.order().Describe(key_type);
  const Millis ttl = context.spec.state_ttl_ms();
  WEIR_ASSIGN_OR_RETURN(MapState* const table, context.state.DeclareMaps({"partitions", ordered_by, layout, ttl}));
  MapState* marks = nullptr;
  if (EffectOf(functions) == Effect::kOnward) {
    const StateLayout of_marks = {.key = layout.key, .value = {part::Opaque(functions.aggregates().state_type())}};
    WEIR_ASSIGN_OR_RETURN(marks, context.state.DeclareMaps({"marks", ordered_by, of_marks, ttl}));
  }
  WEIR_ASSIGN_OR_RETURN(DistinctFrames distinct, DistinctFrames::Make(context, key_type, functions.aggregates()));
  return std::make_unique<GeneralOver>(context, std::move(functions), std::move(distinct), *table, marks);
}

OperatorOr MakeOver(OperatorContext& context) {
  if (context.spec.over().order_kind() != v1::OverSpec::GENERAL) return MakeOverInTime(context);
  if (context.spec.over().calls().empty()) return InvalidArgument("malformed job graph: an OVER has no calls");
  return context.spec.final_only() ? MakeFinalOver(context) : MakeGeneralOver(context);
}

}  // namespace weir
