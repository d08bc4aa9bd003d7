#include "worker/operators/rows/reserve.h"

#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <utility>

#include "common/base/cancel.h"
#include "worker/operators/rows/packed_rows.h"
#include "worker/operators/rows/row_bytes.h"
#include "worker/state/map_walk.h"

namespace weir {
namespace {

using Entry = Reserve::Entry;

constexpr char kDirectoriesTable[] = "fences";
constexpr char kLogsTable[] = "reserve";
constexpr size_t kPackBytes = 32 << 10;
constexpr size_t kQueuedBytes = 1 << 20;
constexpr int64_t kMostSpare = 256;
// A log is cut into at most so many shelves at once.
constexpr int64_t kMostCuts = 64;

template <typename T>
T TakeFixed(std::string_view& bytes) {
  const auto value = Load<T>(bytes.data());
  bytes.remove_prefix(sizeof(T));
  return value;
}

// Gives the number of bytes.
size_t PackEntry(const Entry& entry, Buffer& pack) {
  const size_t size = (2 * sizeof(int64_t)) + (2 * sizeof(uint32_t)) + entry.place.size() + entry.row.size();
  char* to = pack.Extend(size);
  const auto put = [&](auto number) { Store(std::exchange(to, to + sizeof(number)), number); };
  put(ToOrdered(entry.copies));
  put(ToOrdered(entry.added_at));
  for (const std::string_view part : {entry.place, entry.row}) {
    put(static_cast<uint32_t>(part.size()));
    to = CopyBytes(part, to);
  }
  return size;
}

Entry TakeEntry(std::string_view& pack) {
  Entry entry;
  entry.copies = FromOrdered(TakeFixed<uint64_t>(pack));
  entry.added_at = FromOrdered(TakeFixed<uint64_t>(pack));
  entry.place = TakePackedRow(pack);
  entry.row = TakePackedRow(pack);
  return entry;
}

}  // namespace

Reserve::Reserve(OperatorContext& context, const Config& config)
    : state_(&context.state),
      directories_name_(kDirectoriesTable + config.suffix),
      ttl_(config.ttl),
      compares_rows_(config.layout.value[0].role == v1::TableLayout::ROW),
      most_bytes_(std::clamp<int64_t>(context.batch_rows, 8, 4096) << 10) {}

StatusOr<Reserve> Reserve::Make(OperatorContext& context, const Config& config) {
  Reserve reserve(context, config);
  const std::string logs_name = kLogsTable + config.suffix;
  if (!config.keeps_rows) WEIR_RETURN_IF_ERROR(context.state.stored_tables().Drop(logs_name));
  StateLayout layout = config.layout;
  layout.item_key = {};
  layout.value = {part::Bytes()};
  WEIR_ASSIGN_OR_RETURN(reserve.directories_,
                        context.state.DeclareValues({reserve.directories_name_, config.key_type, layout, config.ttl}));
  if (!config.keeps_rows) return reserve;
  layout.item_key = {part::Number(), part::Number()};
  layout.value = {part::Ordered("copies"), part::Number(), part::PackedBytes(), config.layout.value[0]};
  layout.value.back().size = v1::TableLayout::BEFORE;
  layout.value_repeats = true;
  WEIR_ASSIGN_OR_RETURN(reserve.logs_, context.state.DeclareMaps({logs_name, config.key_type, layout, config.ttl}));
  return reserve;
}

bool Reserve::IsStored(StateBackend& state, const std::string& suffix) {
  return state.stored_tables().Find(kDirectoriesTable + suffix) != nullptr;
}

Status Reserve::Load(const Keys& keys) {
  keys_ = &keys;
  now_ = ttl_ == 0 ? 0 : WallMillis();
  WEIR_RETURN_IF_ERROR(directories_->Find(keys, Access::kRead, handles_));
  loaded_.Clear();
  for (const ValueState::Handle handle : handles_) loaded_.Add(handle.value());
  return OkStatus();
}

std::string_view Reserve::FenceOf(size_t key) const {
  std::string_view directory = loaded_[key];
  return directory.empty() ? directory : TakePackedRow(directory);
}

void Reserve::Open(size_t key) {
  key_ = key;
  has_changed_ = false;
  added_ = {};
  shelves_.clear();
  new_bounds_.clear();
  std::string_view rest = loaded_[key];
  fence_ = rest.empty() ? rest : TakePackedRow(rest);
  spare_ = rest.empty() ? 0 : TakeFixed<int64_t>(rest);
  while (!rest.empty() && logs_ != nullptr) shelves_.push_back({TakeFixed<Tally>(rest), TakePackedRow(rest)});
}

void Reserve::SetFence(std::string_view fence) {
  fence_ = fence;
  has_changed_ = true;
}

Reserve::Shelf Reserve::NewShelf(std::string_view from) {
  has_changed_ = true;
  return {{.id = state_->NextSequence()}, from.empty() ? from : new_bounds_.emplace_back(from)};
}

Status Reserve::Add(Entry entry) {
  if (logs_ == nullptr) return OkStatus();
  if (shelves_.empty()) shelves_.push_back(NewShelf({}));
  if (packs_.size() < shelves_.size()) packs_.resize(shelves_.size());
  if (entry.added_at == 0) entry.added_at = now_;
  const auto shelf = std::ranges::upper_bound(shelves_.begin() + 1, shelves_.end(), entry.place, {}, &Shelf::from) - 1;
  const size_t index = shelf - shelves_.begin();
  const auto bytes = static_cast<int64_t>(PackEntry(entry, packs_[index]));
  for (Tally* tally : {static_cast<Tally*>(&*shelf), &added_}) {
    ++tally->entries;
    tally->retractions += entry.copies < 0 ? 1 : 0;
    tally->bytes += bytes;
  }
  if (packs_[index].size() < kPackBytes) return OkStatus();
  EndPack(index);
  return queued_packs_.values.byte_size() < kQueuedBytes ? OkStatus() : WriteQueuedPacks();
}

void Reserve::EndPack(size_t shelf) {
  if (shelf >= packs_.size() || packs_[shelf].size() == 0) return;
  queued_packs_.keys.AddFrom(*keys_, key_);
  queued_packs_.values.Add(packs_[shelf].view());
  queued_shelves_.push_back(shelves_[shelf].id);
  packs_[shelf].Clear();
  // Thousands of shelves must not each keep the room for a whole pack.
  if (shelves_.size() > kMostCuts && packs_[shelf].capacity() > kPackBytes / 8) packs_[shelf] = Buffer();
}

// Must come before the logs are read, and before shelves come or go.
Status Reserve::WritePacks() {
  for (size_t shelf = 0; shelf < shelves_.size(); ++shelf) EndPack(shelf);
  return WriteQueuedPacks();
}

Status Reserve::WriteQueuedPacks() {
  if (queued_shelves_.empty()) return OkStatus();
  WEIR_RETURN_IF_ERROR(logs_->Find(queued_packs_.keys, Access::kAppend, maps_));
  Concatenator item_key;
  for (size_t i = 0; i < maps_.size(); ++i) {
    logs_->Add(*maps_[i], item_key(OrderedBytes(queued_shelves_[i]), OrderedBytes(state_->NextSequence())),
               queued_packs_.values[i]);
  }
  queued_packs_.keys.Clear();
  queued_packs_.values.Clear();
  queued_shelves_.clear();
  return OkStatus();
}

Status Reserve::WriteDirectories() {
  WEIR_RETURN_IF_ERROR(directories_->Find(queued_directories_.keys, Access::kAppend, handles_));
  for (size_t i = 0; i < handles_.size(); ++i) {
    const std::string_view directory = queued_directories_.values[i];
    directory.empty() ? directories_->Erase(handles_[i]) : directories_->Put(handles_[i], directory);
  }
  queued_directories_.keys.Clear();
  queued_directories_.values.Clear();
  return OkStatus();
}

// A few entries never are, as cutting them up might get nowhere.
bool Reserve::IsLarge(int64_t entries, int64_t bytes) const { return bytes > most_bytes_ && entries >= 16; }

// Most of it has been retracted, or it is about to be too long to cut up without holding up a barrier.
bool Reserve::IsOverdue(const Shelf& shelf) const {
  const int64_t live = std::max<int64_t>(shelf.entries - (2 * shelf.retractions), 0);
  return shelf.entries > (4 * live) + 64 || IsLarge(shelf.entries, shelf.bytes / kMostCuts);
}

// With many keys, each gets a change or two in a batch, and writing its directory would cost as much as its log. So
// one such batch in several counts for all. Under a TTL the directory must outlive the log, and is always written.
bool Reserve::LeavesTallyUnwritten() {
  constexpr int64_t kOneIn = 8;
  constexpr int64_t kFewBytes = 1024;
  if (has_changed_ || ttl_ != 0 || shelves_.size() != 1 || added_.entries > 2 || added_.bytes > kFewBytes) return false;
  if (HashBytes(OrderedBytes(state_->NextSequence())) % kOneIn != 0) return true;
  shelves_[0].entries += (kOneIn - 1) * added_.entries;
  shelves_[0].retractions += (kOneIn - 1) * added_.retractions;
  shelves_[0].bytes += (kOneIn - 1) * added_.bytes;
  return false;
}

Status Reserve::Close() {
  if (!has_changed_ && added_.entries == 0) return OkStatus();
  if (LeavesTallyUnwritten()) {
    EndPack(0);
    return OkStatus();
  }
  scratch_.Clear();
  if (!fence_.empty()) {
    PackRow(fence_, scratch_);
    weir::Store(scratch_.Extend(sizeof(spare_)), spare_);
  }
  bool is_overdue = false;
  for (size_t shelf = 0; shelf < shelves_.size(); ++shelf) {
    EndPack(shelf);
    weir::Store<Tally>(scratch_.Extend(sizeof(Tally)), shelves_[shelf]);
    PackRow(shelves_[shelf].from, scratch_);
    is_overdue |= IsOverdue(shelves_[shelf]);
  }
  if (is_overdue) overdue_.AddFrom(*keys_, key_);
  queued_directories_.keys.AddFrom(*keys_, key_);
  queued_directories_.values.Add(scratch_.view());
  return queued_packs_.values.byte_size() < kQueuedBytes ? OkStatus() : WriteQueuedPacks();
}

Status Reserve::Store() {
  WEIR_RETURN_IF_ERROR(WriteQueuedPacks());
  WEIR_RETURN_IF_ERROR(WriteDirectories());
  if (overdue_.size() > 0) {
    WEIR_RETURN_IF_ERROR(ChangeEach(std::exchange(overdue_, Keys(1)), [&] {
      for (size_t shelf = shelves_.size(); shelf-- > 0;) {
        if (IsOverdue(shelves_[shelf])) WEIR_RETURN_IF_ERROR(Rework(shelf));
      }
      return OkStatus();
    }));
  }
  if (read_.capacity() > kQueuedBytes) {
    read_ = Buffer();
    netted_ = std::vector<Entry>();
  }
  return OkStatus();
}

Status Reserve::ChangeEach(const Keys& keys, absl::FunctionRef<Status()> change) {
  WEIR_RETURN_IF_ERROR(Load(keys));
  for (size_t key = 0; key < keys.size(); ++key) {
    Open(key);
    has_changed_ = true;
    WEIR_RETURN_IF_ERROR(change());
    WEIR_RETURN_IF_ERROR(Close());
  }
  // What is still overdue waits for the key's next change.
  overdue_.Clear();
  WEIR_RETURN_IF_ERROR(WriteQueuedPacks());
  return WriteDirectories();
}

Status Reserve::ReadLog(int64_t id, bool erases, absl::FunctionRef<Status(std::string_view pack)> visit) {
  if (logs_->has_read_much()) WEIR_RETURN_IF_ERROR(state_->Maintain());
  const OrderedBytes from(id);
  const OrderedBytes until(id + 1);
  const MapWalk walk = {keys_->group(key_), (*keys_)[key_], from, until, erases};
  return WalkMap(*state_, *logs_, walk, [&](StateMap& /*map*/, MapItems items) -> StatusOr<bool> {
    for (const MapItem* item : items) WEIR_RETURN_IF_ERROR(visit(item->value()));
    return true;
  });
}

// Erases the log, and gives what it comes to in `netted_`: all at once, unless it is large.
Status Reserve::Drain(const Tally& log, absl::FunctionRef<Status()> use_netted) {
  const bool is_large = IsLarge(log.entries, log.bytes);
  bool is_start = true;
  int64_t entries = 0;
  read_.Clear();
  WEIR_RETURN_IF_ERROR(ReadLog(log.id, /*erases=*/true, [&](std::string_view pack) {
    read_.Append(pack);
    if (!is_large) return OkStatus();
    for (; !pack.empty(); ++entries) TakeEntry(pack);
    if (!IsLarge(entries, static_cast<int64_t>(read_.size()))) return OkStatus();
    Net(std::exchange(is_start, false));
    WEIR_RETURN_IF_ERROR(use_netted());
    read_.Clear();
    entries = 0;
    return OkStatus();
  }));
  Net(is_start);
  return use_netted();
}

// Leaves of each row in `read_` the copies that stay, after any retractions that concern earlier parts of the log.
void Reserve::Net(bool is_start_of_log) {
  absl::flat_hash_map<std::pair<std::string_view, std::string_view>, uint32_t> known;
  std::vector<Entry> staying;
  netted_.clear();
  for (std::string_view rest = read_.view(); !rest.empty();) {
    Entry entry = TakeEntry(rest);
    if (ttl_ != 0 && entry.added_at != 0 && entry.added_at + ttl_ <= now_) continue;
    const auto [found, is_new] = known.try_emplace({entry.place, compares_rows_ ? entry.row : ""}, staying.size());
    if (is_new) staying.push_back({.copies = 0});
    Entry& sum = staying[found->second];
    entry.copies += sum.copies;
    if (entry.copies < 0 && !is_start_of_log) netted_.push_back(entry);
    sum = entry;
    sum.copies = std::max<int64_t>(sum.copies, 0);
  }
  // Runs of retractions of one row are joined, or a log of nothing else would never shrink.
  std::ranges::sort(netted_, {}, [](const Entry& entry) { return std::pair(entry.place, entry.row); });
  size_t kept = 0;
  for (const Entry& entry : netted_) {
    if (kept > 0 && netted_[kept - 1].place == entry.place && netted_[kept - 1].row == entry.row) {
      netted_[kept - 1].copies += entry.copies;
    } else {
      netted_[kept++] = entry;
    }
  }
  netted_.resize(kept);
  std::ranges::copy_if(staying, std::back_inserter(netted_), [](const Entry& entry) { return entry.copies > 0; });
}

// Empty shelves for the same range, with bounds from a sample of the log.
StatusOr<std::vector<Reserve::Shelf>> Reserve::CutInto(const Shelf& shelf) {
  std::vector<Shelf> cut = {NewShelf(shelf.from)};
  if (!IsLarge(shelf.entries, shelf.bytes)) return cut;
  const auto parts = static_cast<size_t>(std::clamp<int64_t>(2 * shelf.bytes / most_bytes_, 2, kMostCuts));
  const int64_t stride = 1 + (shelf.entries / static_cast<int64_t>(parts * 16));
  std::vector<std::string> sample;
  int64_t skipped = 0;
  WEIR_RETURN_IF_ERROR(ReadLog(shelf.id, /*erases=*/false, [&](std::string_view pack) {
    while (!pack.empty()) {
      const Entry entry = TakeEntry(pack);
      if (skipped-- > 0) continue;
      sample.emplace_back(entry.place);
      skipped = stride - 1;
    }
    return OkStatus();
  }));
  std::ranges::sort(sample);
  for (size_t part = 1; part < parts && !sample.empty(); ++part) {
    const std::string& bound = sample[part * sample.size() / parts];
    if (bound > cut.back().from) cut.push_back(NewShelf(bound));
  }
  return cut;
}

Status Reserve::Rework(size_t shelf) {
  WEIR_RETURN_IF_ERROR(WritePacks());
  if (shelf == 0) shelves_[0].from = {};
  const Shelf old = shelves_[shelf];
  WEIR_ASSIGN_OR_RETURN(const std::vector<Shelf> cut, CutInto(old));
  shelves_.insert(shelves_.erase(shelves_.begin() + shelf), cut.begin(), cut.end());
  WEIR_RETURN_IF_ERROR(Drain(old, [&] {
    for (const Entry& entry : netted_) WEIR_RETURN_IF_ERROR(Add(entry));
    return OkStatus();
  }));
  WEIR_RETURN_IF_ERROR(WritePacks());
  // The range of an empty shelf goes to its neighbour.
  const auto end = shelves_.begin() + shelf + std::ssize(cut);
  shelves_.erase(std::remove_if(shelves_.begin() + shelf, end, [](const Shelf& own) { return own.entries == 0; }), end);
  return OkStatus();
}

StatusOr<std::span<const Entry>> Reserve::TakeFirst(int64_t wanted) {
  has_changed_ = true;
  spare_ = std::min((2 * spare_) + 2, kMostSpare);
  wanted = SaturatingAdd(wanted, spare_);
  WEIR_RETURN_IF_ERROR(WritePacks());
  for (netted_.clear(); netted_.empty() && !shelves_.empty();) {
    if (IsLarge(shelves_[0].entries, shelves_[0].bytes)) {
      WEIR_RETURN_IF_ERROR(Rework(0));
      netted_.clear();
    } else {
      WEIR_RETURN_IF_ERROR(Drain(shelves_[0], [] { return OkStatus(); }));
      shelves_.erase(shelves_.begin());
    }
  }
  std::ranges::sort(netted_, {}, &Entry::place);

  size_t taken = 0;
  for (; taken < netted_.size() && wanted > 0; ++taken) wanted -= compares_rows_ ? netted_[taken].copies : 1;
  if (wanted < 0) {
    Entry rest = netted_[taken - 1];
    rest.copies = -wanted;
    netted_[taken - 1].copies += wanted;
    netted_.insert(netted_.begin() + taken, rest);
  }
  const std::span<const Entry> left = std::span(netted_).subspan(taken);
  // Shelves that grow in size keep the next call from sorting all these again.
  auto next = shelves_.begin();
  for (size_t at = 0; at < left.size(); at = (8 * at) + (4 * taken) + 64)
    next = shelves_.insert(next, NewShelf(left[at].place)) + 1;
  for (const Entry& entry : left) WEIR_RETURN_IF_ERROR(Add(entry));
  fence_ = shelves_.empty() ? "" : shelves_[0].from;
  return std::span<const Entry>(netted_).first(taken);
}

Status Reserve::Clear() {
  if (fence_.empty()) return OkStatus();
  WEIR_RETURN_IF_ERROR(WritePacks());
  shelves_.clear();
  SetFence("");
  return logs_ == nullptr ? OkStatus() : EraseMap(*state_, *logs_, keys_->group(key_), (*keys_)[key_]);
}

Status Reserve::PlaceAnew(Placer placer) {
  Buffer place;
  const auto move_rows = [&] {
    place.Clear();
    placer({.place = fence_}, /*is_fence=*/true, place);
    fence_ = place.view();
    for (const Shelf& old : std::exchange(shelves_, {})) {
      WEIR_RETURN_IF_ERROR(ReadLog(old.id, /*erases=*/true, [&](std::string_view pack) {
        while (!pack.empty()) {
          Entry entry = TakeEntry(pack);
          place.Clear();
          placer(entry, /*is_fence=*/false, place);
          entry.place = place.view();
          WEIR_RETURN_IF_ERROR(Add(entry));
        }
        return OkStatus();
      }));
    }
    return OkStatus();
  };
  Keys keys(1);
  return state_->Scan(directories_name_, [&](StoredTables::Entries entries) {
    keys.Clear();
    for (const StateEntry& entry : entries) keys.Add(entry.group, entry.key);
    WEIR_RETURN_IF_ERROR(ChangeEach(keys, [&] { return fence_.empty() ? OkStatus() : move_rows(); }));
    return state_->Maintain();
  });
}

}  // namespace weir
