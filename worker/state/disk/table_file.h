#pragma once

#include <absl/functional/function_ref.h>

#include <atomic>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/status.h"
#include "worker/state/disk/chapter_summary.h"
#include "worker/state/files/state_file.h"
#include "worker/state/memory/pages.h"
#include "worker/state/state_config.h"

namespace weir {

// A key that is looked for.
struct Probe {
  Probe(std::string_view sought, uint32_t number)
      : key(sought), head(HeadOf(sought)), tag(FilterBits::OfTag(sought)), index(number) {}

  std::string_view key;
  uint64_t head;
  FilterBits tag;
  // The caller's own number for it.
  uint32_t index;
};

// Reads a file of file_format.h. Its directory is in memory. So are its summaries, from the first lookup at which the
// budget has room for them, and until then each lookup reads those that it needs. Thread-safe but for Locate.
class TableFile {
 public:
  struct Place {
    // Among those given to Locate.
    uint32_t probe = 0;
    // Empty for a map that goes on in another chapter.
    PageSpan pages;
  };

  // The budget must outlive it.
  static StatusOr<std::shared_ptr<TableFile>> Open(std::shared_ptr<StateFile> file, StateBudget& budget);
  TableFile(const TableFile&) = delete;
  TableFile& operator=(const TableFile&) = delete;
  ~TableFile();

  const std::shared_ptr<StateFile>& bytes() const { return file_; }
  const FileTotals& totals() const { return totals_; }
  const std::string& first_key() const { return chapters_[0].lower; }
  const std::string& last_key() const { return last_key_; }
  uint64_t pages_end() const { return summaries_offset_; }
  // The mean, unless that is raised by large entries.
  uint64_t usual_page_size() const { return usual_page_size_; }
  // Roughly what part of it lies in [from, until).
  double ShareOf(std::string_view from, std::string_view until) const;

  // Brings the summaries into memory if they are not, and fit. For the thread that calls Locate.
  Status HoldSummaries();
  // Replaces `places` with those of the probes that it may have. For one thread. REQUIRES: `probes` ascend.
  Status Locate(std::span<const Probe> probes, KeyMatch match, std::vector<Place>& places);
  // Reads the places together, and visits the entries of each of their pages, in order.
  Status Read(std::span<const Place> places, Buffer& scratch,
              absl::FunctionRef<void(const Place&, std::string_view)> visit) const;

  // A few pages, before which all keys are less than `key`, and after which all are greater.
  StatusOr<PageSpan> PagesAround(std::string_view key) const;
  // Removes the first page from `pages`, checks it, and gives its entries.
  StatusOr<std::string_view> TakePage(std::string_view& pages) const;

 private:
  struct Sought {
    ChapterSummary summary;
    uint32_t probe = 0;
  };

  TableFile(std::shared_ptr<StateFile> file, StateBudget& budget) : file_(std::move(file)), budget_(budget) {}

  Status ReadDirectory();
  Status ReadAt(uint64_t offset, std::span<char> into) const;
  // The last that starts at or before the key, or else the first.
  size_t ChapterOf(std::string_view key, uint64_t head, size_t at_least = 0) const;
  ChapterSummary HeldSummaryOf(const Chapter& chapter) const;
  StatusOr<ChapterSummary> SummaryOf(const Chapter& chapter, Buffer& scratch) const;
  Status CheckSummary(const Chapter& chapter, const char* summary) const;
  Status LocateRound(std::span<const Probe> probes, std::span<Sought> round, KeyMatch match,
                     std::vector<Place>& places) const;
  StatusOr<PageSpan> Search(const ChapterSummary& summary, std::string_view key) const;

  const std::shared_ptr<StateFile> file_;
  StateBudget& budget_;
  FileTotals totals_;
  std::string last_key_;
  std::vector<Chapter> chapters_;
  // HeadOf the lower bound of each chapter.
  std::vector<uint64_t> heads_;
  uint64_t summaries_offset_ = 0;
  size_t summaries_size_ = 0;
  uint64_t usual_page_size_ = 0;
  Pages summaries_;
  std::atomic<bool> holds_summaries_ = false;
  int64_t counted_bytes_ = 0;
};

}  // namespace weir
