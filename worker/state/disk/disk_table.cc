#include "worker/state/disk/disk_table.h"

#include <algorithm>
#include <optional>

#include "worker/state/disk/disk_cursor.h"
#include "worker/state/disk/merge_policy.h"
#include "worker/state/disk/table_file_writer.h"

namespace weir {
namespace {

constexpr uint64_t kLargestFile = uint64_t{64} << 20;

bool IsMergeInput(const SortedRun& run) { return run.merge != 0 && !run.is_product; }

// Dropping it then uncovers nothing.
bool HasExpired(const Segment& segment, bool is_in_oldest_run, Millis now) {
  const FileTotals& totals = segment.file->totals();
  return !segment.conversions && totals.latest_expiry <= now &&
         (is_in_oldest_run || totals.deletions + totals.replacements == 0);
}

}  // namespace

// Makes a run of ascending entries.
class DiskTable::RunWriter {
 public:
  RunWriter(const DiskTable& table, double entries, uint64_t file_bytes = kLargestFile)
      : table_(table),
        file_bytes_(file_bytes),
        density_(DensityFor(table.kind_, (entries + 1) / (std::max(entries, table.size().entries) + 1),
                            *table.config_.budget)) {}

  uint64_t size() const { return closed_bytes_ + (file_ ? file_->size() : 0); }

  Status Add(const DiskEntry& entry) {
    if (file_ && file_->size() >= file_bytes_) WEIR_RETURN_IF_ERROR(CloseFile());
    if (!file_) {
      WEIR_ASSIGN_OR_RETURN(std::unique_ptr<NewStateFile> file, table_.files_.Create());
      file_.emplace(std::move(file), density_);
    }
    return file_->Add(entry);
  }

  StatusOr<SortedRun> Finish() {
    if (file_) WEIR_RETURN_IF_ERROR(CloseFile());
    return std::move(run_);
  }

 private:
  Status CloseFile() {
    WEIR_ASSIGN_OR_RETURN(std::shared_ptr<StateFile> bytes, file_->Finish());
    file_.reset();
    closed_bytes_ += bytes->size();
    WEIR_ASSIGN_OR_RETURN(std::shared_ptr<TableFile> file, TableFile::Open(std::move(bytes), *table_.config_.budget));
    run_.segments.emplace_back(std::move(file), table_.kind_, table_.config_.key_groups);
    return OkStatus();
  }

  const DiskTable& table_;
  const uint64_t file_bytes_;
  const FileDensity density_;
  std::optional<TableFileWriter> file_;
  uint64_t closed_bytes_ = 0;
  SortedRun run_;
};

std::shared_ptr<const SortedRuns> DiskTable::runs() const {
  const MutexLock lock(mutex_);
  return runs_;
}

template <typename Change>
void DiskTable::Edit(const Change& change) {
  SortedRuns runs = *runs_;
  change(runs);
  std::erase_if(runs, [](const SortedRun& run) { return run.segments.empty(); });
  for (SortedRun& run : runs) {
    const auto feeds_it = [&](const SortedRun& other) { return IsMergeInput(other) && other.merge == run.merge; };
    if (run.is_product && std::ranges::none_of(runs, feeds_it)) run = {std::move(run.segments)};
  }
  runs_ = std::make_shared<const SortedRuns>(std::move(runs));
}

// The runs are paired off from the oldest, so their number does not grow with that of the subtasks. Timers of different
// key groups lie among each other, and so cannot share a run.
void DiskTable::Inherit(SortedRuns inherited) {
  const MutexLock lock(mutex_);
  Edit([&](SortedRuns& runs) {
    if (kind_ == TableKind::kTimers) {
      std::ranges::move(inherited, std::back_inserter(runs));
      return;
    }
    if (runs.size() < inherited.size()) runs.swap(inherited);
    for (size_t age = 1; age <= inherited.size(); ++age) {
      std::vector<Segment>& segments = runs[runs.size() - age].segments;
      std::ranges::move(inherited[inherited.size() - age].segments, std::back_inserter(segments));
      std::ranges::sort(segments, {}, &Segment::from);
    }
  });
}

StatusOr<uint64_t> DiskTable::Write(ChangeSet& changes) {
  RunWriter writer(*this, static_cast<double>(changes.size()));
  WEIR_RETURN_IF_ERROR(changes.ForEachInOrder([&](const DiskEntry& entry) { return writer.Add(entry); }));
  WEIR_ASSIGN_OR_RETURN(SortedRun newest, writer.Finish());
  const MutexLock lock(mutex_);
  deleted_before_ = std::max(deleted_before_, changes.deleted_before());
  Edit([&](SortedRuns& runs) {
    for (SortedRun& run : runs) run.DropBefore(changes.deleted_before());
    runs.insert(runs.begin(), std::move(newest));
  });
  return writer.size();
}

void DiskTable::Convert(const std::shared_ptr<Conversion>& conversion) {
  const MutexLock lock(mutex_);
  Edit([&](SortedRuns& runs) {
    for (SortedRun& run : runs) {
      run = {std::move(run.segments)};
      for (Segment& segment : run.segments) {
        if (const auto earlier = std::exchange(segment.conversions, std::make_shared<PendingConversions>()))
          segment.conversions->steps = earlier->steps;
        segment.conversions->steps.push_back(conversion);
      }
    }
  });
}

bool DiskTable::PlanMerge() {
  const MutexLock lock(mutex_);
  const Millis now = now_;
  Edit([&](SortedRuns& runs) {
    bool is_oldest = true;
    for (auto run = runs.rbegin(); run != runs.rend(); ++run) {
      std::erase_if(run->segments, [&](const Segment& segment) { return HasExpired(segment, is_oldest, now); });
      is_oldest &= run->segments.empty();
    }
  });
  if (const size_t count = RunsToMerge(*runs_, now); count > 0) {
    const uint64_t merge = ++merges_begun_;
    Edit([&](SortedRuns& runs) {
      for (SortedRun& run : std::span(runs).first(count)) run.merge = merge;
    });
  }
  return std::ranges::any_of(*runs_, IsMergeInput) || std::ranges::any_of(*runs_, &SortedRun::awaits_conversion);
}

bool DiskTable::is_merge_urgent() const { return IsMergeUrgent(*runs(), now_); }

StatusOr<uint64_t> DiskTable::MergeStep(uint64_t file_bytes) {
  MutexLock lock(mutex_);
  const std::shared_ptr<const SortedRuns> runs = runs_;
  deleted_before_.clear();
  lock.Unlock();
  const Millis now = now_;
  const auto first = std::ranges::find_if(*runs, IsMergeInput);
  // A checkpoint waits for conversions, so they come first while they can.
  const bool converts = runs->size() < kMostRuns * 3 / 4 && std::ranges::any_of(*runs, &SortedRun::awaits_conversion);
  if (converts || first == runs->end()) return ConvertOneSegment(*runs);
  const auto end = std::find_if(first, runs->end(), [&](const SortedRun& run) { return run.merge != first->merge; });
  const bool has_older = end != runs->end();

  DiskCursor cursor(kind_, {}, {first, end});
  const bool has_product = first != runs->begin() && std::prev(first)->merge == first->merge;
  RunWriter writer(*this, RunsSize::Of({has_product ? std::prev(first) : first, end}, now).entries);
  const DiskEntry* next = cursor.Next();
  for (; next != nullptr && writer.size() < std::min(file_bytes, kLargestFile); next = cursor.Next()) {
    const bool hides = next->hides && has_older;
    if (next->IsLive(now)) {
      WEIR_RETURN_IF_ERROR(writer.Add({.key = next->key, .value = next->value, .hides = hides}));
    } else if (hides) {
      WEIR_RETURN_IF_ERROR(writer.Add({.key = next->key, .is_deletion = true, .hides = true}));
    }
  }
  WEIR_RETURN_IF_ERROR(cursor.status());
  WEIR_ASSIGN_OR_RETURN(SortedRun product, writer.Finish());
  CommitStep(first->merge, std::move(product), next != nullptr ? std::optional<std::string>(next->key) : std::nullopt);
  return writer.size();
}

// One file takes the place of one, so that a checkpoint which was taken before can make the same exchange.
StatusOr<uint64_t> DiskTable::ConvertOneSegment(const SortedRuns& runs) {
  constexpr size_t kBytesAtOnce = size_t{128} << 10;
  const auto run = std::ranges::find_if(runs, &SortedRun::awaits_conversion);
  if (run == runs.end()) return 0;
  SortedRun stored = {
      {*std::ranges::find_if(run->segments, [](const Segment& one) { return one.conversions != nullptr; })}};
  const std::shared_ptr<PendingConversions> conversions = std::exchange(stored.segments[0].conversions, nullptr);
  DiskCursor cursor(kind_, {}, {&stored, 1});
  RunWriter writer(*this, RunsSize::Of({run, 1}, now_).entries, UINT64_MAX);
  for (const DiskEntry* next = cursor.Next(); next != nullptr;) {
    EntryCopies copies;
    for (; next != nullptr && copies.bytes.allocated_bytes() < kBytesAtOnce; next = cursor.Next()) copies.Add(*next);
    WEIR_RETURN_IF_ERROR(conversions->Apply(copies.entries, copies.bytes));
    for (const DiskEntry& entry : copies.entries) WEIR_RETURN_IF_ERROR(writer.Add(entry));
  }
  WEIR_RETURN_IF_ERROR(cursor.status());
  WEIR_ASSIGN_OR_RETURN(const SortedRun rewritten, writer.Finish());
  if (!rewritten.segments.empty()) conversions->rewritten = rewritten.segments[0].file;
  conversions->is_done = true;
  const MutexLock lock(mutex_);
  Edit([](SortedRuns& current) { std::ranges::for_each(current, &SortedRun::TakeRewrittenFiles); });
  return writer.size();
}

void DiskTable::CommitStep(uint64_t merge, SortedRun product, const std::optional<std::string>& rest) {
  const MutexLock lock(mutex_);
  product.DropBefore(deleted_before_);
  Edit([&](SortedRuns& runs) {
    for (SortedRun& run : runs) {
      if (run.merge == merge && !run.is_product) rest ? run.DropBefore(*rest) : run.segments.clear();
    }
    auto place = std::ranges::find(runs, merge, &SortedRun::merge);
    if (place == runs.end()) return;
    if (!place->is_product) place = runs.insert(place, {.merge = merge, .is_product = true});
    std::ranges::move(product.segments, std::back_inserter(place->segments));
  });
}

}  // namespace weir
