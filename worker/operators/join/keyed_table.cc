#include "worker/operators/join/keyed_table.h"

#include <algorithm>
#include <numeric>

#include "common/base/cancel.h"
#include "common/connector/connector.h"
#include "common/data/type_proto.h"
#include "worker/memory/memory_account.h"
#include "worker/operators/failed_rows.h"
#include "worker/operators/rows/packed_rows.h"

namespace weir {

StatusOr<Type> KeyedTable::Compile() {
  const v1::SourceSpec& spec = context_.spec.key_lookup_join().right();
  WEIR_ASSIGN_OR_RETURN(const TableSpec table, TableFromProto(spec.table()));
  WEIR_ASSIGN_OR_RETURN(source_, MakeSource(table));
  WEIR_ASSIGN_OR_RETURN(read_type_, TypeFromProto(spec.read_type()));
  if (source_->key_lookup() == nullptr || read_type_.id() != TypeId::kRow) {
    return InvalidArgument("malformed job graph: table '{}' cannot be asked by key", table.name);
  }
  Type output;
  WEIR_ASSIGN_OR_RETURN(project_, CompileProtos(nullptr, spec.projections(), read_type_, context_.eval, &output));
  // They have their names from the join's last columns.
  const std::span<const Field> named = context_.output_type.fields();
  std::vector<Field> fields(output.fields().begin(), output.fields().end());
  for (size_t i = 1; i <= std::min(fields.size(), named.size()); ++i)
    fields[fields.size() - i].name = named[named.size() - i].name;
  return Type::Row(std::move(fields));
}

Status KeyedTable::Connect(const JoinShape& shape) {
  shape_ = &shape;
  LookupRequest request = {
      .read_type = read_type_, .zone = context_.eval.zone, .untried = context_.untried, .warn = context_.warn};
  for (const uint32_t key : shape.keys(kRightSide)) {
    const v1::Expression& projection = context_.spec.key_lookup_join().right().projections(static_cast<int>(key));
    WEIR_ASSIGN_OR_RETURN(ExprPtr value, ExprFromProto(projection, read_type_));
    while (value->IsCall("CAST")) value = value->arguments[0];
    const Type& type = shape.key_type().child(request.keys.size());
    if (value->kind != Expr::Kind::kColumn || type.is_nested()) {
      return InvalidArgument("malformed job graph: a key to look up is not a plain column");
    }
    request.keys.push_back({read_type_.fields()[value->column].name, type});
  }
  WEIR_ASSIGN_OR_RETURN(reader_, source_->key_lookup()->OpenKeyReader(request));
  if (const std::optional<CacheLimits>& limits = source_->key_lookup()->policy().cache) cache_.emplace(*limits);
  return OkStatus();
}

Status KeyedTable::Find(const Batch& left, const Keys& keys, std::vector<std::string_view>& packs) {
  const LookupPolicy& policy = source_->key_lookup()->policy();
  const Millis now = SteadyMillis();
  TrimCache();
  distinct_.Build(keys);
  packs_.assign(distinct_.size(), {});
  missing_.clear();
  fetched_ = {};
  for (uint32_t key = 0; key < distinct_.size(); ++key) {
    if (shape_->HasNullKey(kLeftSide, left, distinct_.first_rows()[key])) continue;
    const std::optional<std::string_view> cached = cache_ ? cache_->Get(distinct_.keys()[key], now) : std::nullopt;
    if (cached) {
      packs_[key] = *cached;
    } else {
      missing_.push_back(key);
    }
  }
  for (int64_t attempt = 0; attempt < policy.miss_attempts && !missing_.empty(); ++attempt) {
    if (attempt > 0) WEIR_RETURN_IF_ERROR(Pause(policy.miss_delay));
    WEIR_RETURN_IF_ERROR(Fetch(left));
  }
  packs.resize(left.size);
  for (size_t row = 0; row < left.size; ++row) packs[row] = packs_[distinct_.ids()[row]];
  return OkStatus();
}

size_t KeyedTable::FoundBytes() const {
  size_t bytes = 0;
  for (const std::string_view pack : packs_) bytes += pack.size();
  return bytes;
}

void KeyedTable::TrimCache() {
  constexpr int64_t kAlwaysAllowed = 1 << 20;
  if (!cache_) return;
  const MemoryHolder* memory = context_.memory;
  cache_->Trim(SteadyMillis(), memory == nullptr ? INT64_MAX : std::max(memory->spare_bytes(), kAlwaysAllowed));
}

Status KeyedTable::Fetch(const Batch& left) {
  std::vector<uint32_t> order(missing_.size());
  std::ranges::transform(missing_, order.begin(), [&](uint32_t key) { return distinct_.first_rows()[key]; });
  WEIR_ASSIGN_OR_RETURN(FoundRows found, reader_->Find(left.Select(shape_->keys(kLeftSide)).Take(order)));
  for (DeadLetter& letter : found.dead_letters) WEIR_RETURN_IF_ERROR(SetAsideOrFail(context_, std::move(letter)));
  if (found.rows.size > 0) {
    std::vector<uint32_t> failed;
    const auto set_aside = [&](const RowFailure& failure) {
      failed.push_back(failure.row);
      return SetsAside(context_, read_type_, found.rows)(failure);
    };
    WEIR_ASSIGN_OR_RETURN(const Batch right, project_->Evaluate(found.rows, set_aside));
    EraseAt(failed, found.keys);
    EncodeRows(right.columns, right.size, rows_);
  }
  order.resize(found.keys.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](uint32_t row) { return std::pair(found.keys[row], row); });

  const Millis now = SteadyMillis();
  auto next = order.begin();
  for (uint32_t asked = 0; asked < missing_.size(); ++asked) {
    const auto first = next;
    pack_.Clear();
    for (; next != order.end() && found.keys[*next] == asked; ++next) PackRow(rows_[*next], pack_);
    packs_[missing_[asked]] = fetched_.Copy(pack_.view());
    if (cache_) cache_->Put(distinct_.keys()[missing_[asked]], pack_.view(), next - first, now);
  }
  std::erase_if(missing_, [&](uint32_t key) { return !packs_[key].empty(); });
  return OkStatus();
}

}  // namespace weir
