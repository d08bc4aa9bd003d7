#include "worker/state/disk/disk_cursor.h"

#include <algorithm>
#include <array>

#include "common/base/cancel.h"

namespace weir {

// The entries of one run that lie in the range.
class DiskCursor::RunCursor {
 public:
  RunCursor(const SortedRun& run, TableKind kind, const KeyRange& range, size_t age)
      : kind_(kind), range_(range), age_(age), segments_(run.From(range.from)) {
    if (!range.until) return;
    const auto starts_in_range = [&](const Segment& segment) { return segment.from < *range.until; };
    segments_ = {segments_.begin(), std::ranges::partition_point(segments_, starts_in_range)};
  }

  size_t age() const { return age_; }
  const DiskEntry& entry() const { return page_[next_ - 1]; }
  uint64_t head() const { return head_; }

  // False at the end, and after an error, which goes to `status`.
  bool Advance(Status& status) {
    while (next_ == page_.size()) [[unlikely]] {
      if (unread_.size() == 0 && segments_.empty()) return false;
      status.Update(unread_.size() == 0 ? OpenSegment() : ReadPage());
      if (!status.ok()) return false;
    }
    head_ = HeadOf(page_[next_++].key);
    return true;
  }

 private:
  static constexpr uint64_t kFirstWindow = uint64_t{2} << 10;
  static constexpr uint64_t kLargestWindow = uint64_t{64} << 10;
  // Each read from checkpoint storage waits for the network.
  static constexpr uint64_t kLargestRemoteWindow = uint64_t{1} << 20;

  Status OpenSegment() {
    segment_ = range_.descending ? &segments_.back() : &segments_.front();
    segments_ = segments_.subspan(range_.descending ? 0 : 1, segments_.size() - 1);
    from_ = std::max<std::string_view>(range_.from, segment_->from);
    until_ = range_.until ? std::min<std::string_view>(*range_.until, segment_->until) : segment_->until;
    const TableFile& file = *segment_->file;
    window_.Clear();
    unread_ = {0, file.pages_end()};
    if (range_.descending ? until_ > file.last_key() : from_ <= file.first_key()) return OkStatus();
    WEIR_ASSIGN_OR_RETURN(const PageSpan around, file.PagesAround(range_.descending ? until_ : from_));
    unread_ = range_.descending ? PageSpan{0, around.end} : PageSpan{around.offset, file.pages_end()};
    return OkStatus();
  }

  // The next so many of the unread bytes. The longer a walk goes on, the further it reads ahead.
  StatusOr<std::string_view> Peek(uint64_t size) {
    StateFile& file = *segment_->file->bytes();
    if (size > unread_.size()) return file.Damaged("the size of a page is wrong");
    const auto start_of = [&](uint64_t count) { return range_.descending ? unread_.end - count : unread_.offset; };
    if (start_of(size) < window_offset_ || start_of(size) + size > window_offset_ + window_.size()) {
      WEIR_RETURN_IF_ERROR(CheckCancelled());
      window_.Clear();
      window_.Resize(std::min(std::max(size, ahead_), unread_.size()));
      window_offset_ = start_of(window_.size());
      ahead_ = std::min(ahead_ * 4, file.is_local() ? kLargestWindow : kLargestRemoteWindow);
      WEIR_RETURN_IF_ERROR(file.Read(std::array{StateFile::Range{window_offset_, {window_.data(), window_.size()}}}));
    }
    return window_.view().substr(start_of(size) - window_offset_, size);
  }

  Status ReadPage() {
    page_.clear();
    next_ = 0;
    WEIR_ASSIGN_OR_RETURN(const std::string_view size, Peek(sizeof(uint32_t)));
    WEIR_ASSIGN_OR_RETURN(std::string_view bytes, Peek(Load<uint32_t>(size.data())));
    range_.descending ? unread_.end -= bytes.size() : unread_.offset += bytes.size();
    WEIR_ASSIGN_OR_RETURN(std::string_view entries, segment_->file->TakePage(bytes));
    while (page_.emplace_back().TakeFrom(entries)) {
    }
    page_.pop_back();
    if (!page_.empty()) KeepThoseInRange();
    if (range_.descending) std::ranges::reverse(page_);
    return segment_->conversions ? segment_->conversions->Apply(page_, converted_ = {}) : OkStatus();
  }

  void KeepThoseInRange() {
    const bool passes_from = page_.front().key < from_;
    const bool passes_until = page_.back().key >= until_;
    if (range_.descending ? passes_from : passes_until) unread_ = {};
    if (passes_until) page_.erase(std::ranges::lower_bound(page_, until_, {}, &DiskEntry::key), page_.end());
    if (passes_from) page_.erase(page_.begin(), std::ranges::lower_bound(page_, from_, {}, &DiskEntry::key));
    if (kind_ != TableKind::kTimers) return;
    std::erase_if(page_, [&](const DiskEntry& timer) { return !segment_->groups.Contains(GroupOf(kind_, timer.key)); });
  }

  const TableKind kind_;
  const KeyRange& range_;
  const size_t age_;
  // Those that have not been opened.
  std::span<const Segment> segments_;

  const Segment* segment_ = nullptr;
  std::string_view from_;
  std::string_view until_;
  PageSpan unread_;
  Buffer window_;
  uint64_t window_offset_ = 0;
  uint64_t ahead_ = kFirstWindow;

  std::vector<DiskEntry> page_;
  Arena converted_;
  size_t next_ = 0;
  uint64_t head_ = 0;
};

DiskCursor::DiskCursor(TableKind kind, KeyRange range, std::span<const SortedRun> runs)
    : kind_(kind), range_(std::move(range)) {
  for (const SortedRun& run : runs) Add(run);
}

DiskCursor::~DiskCursor() = default;

void DiskCursor::Add(const SortedRun& run) {
  taken_.push_back(runs_.emplace_back(std::make_unique<RunCursor>(run, kind_, range_, runs_.size())).get());
}

bool DiskCursor::Precedes(const RunCursor& a, const RunCursor& b) const {
  if (a.head() != b.head()) return (a.head() < b.head()) != range_.descending;
  const int order = a.entry().key.compare(b.entry().key);
  return order == 0 ? a.age() < b.age() : (order < 0) != range_.descending;
}

void DiskCursor::Advance(RunCursor& run) {
  if (!run.Advance(status_)) return;
  size_t place = order_.size();
  order_.push_back(&run);
  for (; place > 0 && Precedes(*order_[place - 1], run); --place) order_[place] = order_[place - 1];
  order_[place] = &run;
}

const DiskEntry* DiskCursor::Next() {
  for (RunCursor* run : taken_) Advance(*run);
  taken_.clear();
  if (order_.empty() || !status_.ok()) return nullptr;
  entry_ = order_.back()->entry();
  const uint64_t head = order_.back()->head();
  do {
    entry_.hides = order_.back()->entry().hides;
    taken_.push_back(order_.back());
    order_.pop_back();
  } while (!order_.empty() && order_.back()->head() == head && SameBytes(order_.back()->entry().key, entry_.key));
  return &entry_;
}

const DiskEntry* DiskCursor::NextLive(Millis now) {
  const DiskEntry* entry = Next();
  while (entry != nullptr && !entry->IsLive(now)) entry = Next();
  return entry;
}

}  // namespace weir
