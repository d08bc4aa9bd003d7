// What a Top-N or a MAX must keep only in case its best rows are retracted.
#pragma once

#include <absl/functional/function_ref.h>

#include <cstdint>
#include <deque>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "worker/operators/operator.h"
#include "worker/state/map_state.h"
#include "worker/state/value_state.h"

namespace weir {

// For each key of its owner, the rows that sort behind a *fence*. The owner holds those before it in an ordered map.
//
// A change behind the fence is only appended to a log, so it costs neither a search nor a read. A log is read when
// most of it has been retracted, or when the owner runs out of rows. One that is too long for memory is then first cut
// into *shelves*, each a log for a range of the order, so the work is done only where it is needed.
//
// The owner loads a batch's keys, opens and closes one after another, each at most once, and then calls Store.
class Reserve {
 public:
  struct Config {
    // Ends the names of the tables.
    std::string suffix;
    Type key_type;
    // Its key, what it belongs to, and the one part of its value, which describes the rows. An edit migrates a part
    // with the role ROW, and such rows are equal only if their bytes are. Others are equal if their places are.
    StateLayout layout;
    Millis ttl = 0;
    // If not, there are only fences, and what is added is forgotten.
    bool keeps_rows = true;
  };

  struct Entry {
    // Its bytes give the order. Never empty.
    std::string_view place;
    std::string_view row;
    // Negative for a retraction. That of a row which is not there is passed over.
    int64_t copies = 1;
    // The rest is for the reserve. When it was added, or 0 if there was no TTL.
    Millis added_at = 0;
  };

  static StatusOr<Reserve> Make(OperatorContext& context, const Config& config);
  // Whether the restored state has one, which its owner then cannot do without.
  static bool IsStored(StateBackend& state, const std::string& suffix);

  // `keys` must last until Store.
  Status Load(const Keys& keys);
  // As it was loaded. Empty if the key has no reserve. It lasts until Store.
  std::string_view FenceOf(size_t key) const;

  void Open(size_t key);
  // These concern the open key.
  std::string_view fence() const { return fence_; }
  void SetFence(std::string_view fence);
  // How many rows beyond its needs the owner should hold. It grows each time that the owner has run out.
  int64_t spare() const { return spare_; }
  // REQUIRES: there is a fence by the time of Close.
  Status Add(Entry entry);
  // Takes out the first rows in order, up to `wanted` and the spare ones, and moves the fence to the next, or removes
  // it. Gives none only if none is left. They last until Close or the next call. Calls StateBackend::Maintain.
  StatusOr<std::span<const Entry>> TakeFirst(int64_t wanted);
  Status Clear();
  Status Close();

  // Writes what has changed. Calls StateBackend::Maintain.
  Status Store();

  // Gives each row a new place, by writing it to the buffer, and each fence, which comes with no row. Rows with
  // different places must keep their order but for ties. Calls StateBackend::Maintain.
  using Placer = absl::FunctionRef<void(const Entry& entry, bool is_fence, Buffer& place)>;
  Status PlaceAnew(Placer placer);

 private:
  // Its counts may be estimates: see LeavesTallyUnwritten.
  struct Tally {
    // The log is in the items that begin with this number.
    int64_t id = 0;
    int64_t entries = 0;
    int64_t retractions = 0;
    int64_t bytes = 0;
  };
  struct Shelf : Tally {
    // Its lowest place. The first shelf also takes any lower one.
    std::string_view from;
  };

  // Items or values that wait to be put into a table together.
  struct Writes {
    Keys keys{1};
    ByteRows values;
  };

  Reserve(OperatorContext& context, const Config& config);

  bool IsLarge(int64_t entries, int64_t bytes) const;
  bool IsOverdue(const Shelf& shelf) const;
  Shelf NewShelf(std::string_view from);
  bool LeavesTallyUnwritten();
  void EndPack(size_t shelf);
  Status WritePacks();
  Status WriteQueuedPacks();
  Status WriteDirectories();
  Status ReadLog(int64_t id, bool erases, absl::FunctionRef<Status(std::string_view pack)> visit);
  Status Drain(const Tally& log, absl::FunctionRef<Status()> use_netted);
  void Net(bool is_start_of_log);
  StatusOr<std::vector<Shelf>> CutInto(const Shelf& shelf);
  Status Rework(size_t shelf);
  Status ChangeEach(const Keys& keys, absl::FunctionRef<Status()> change);

  StateBackend* state_;
  std::string directories_name_;
  Millis ttl_;
  bool compares_rows_;
  // Of a log that is read at once.
  int64_t most_bytes_;
  // key -> (fence, spare, then each shelf's tally and lowest place).
  ValueState* directories_ = nullptr;
  // key -> (shelf, sequence number) -> a pack of entries. Null unless it keeps rows.
  MapState* logs_ = nullptr;

  const Keys* keys_ = nullptr;
  ByteRows loaded_;
  Millis now_ = 0;
  Writes queued_directories_;
  Writes queued_packs_;
  std::vector<int64_t> queued_shelves_;
  Keys overdue_{1};

  // Of the open key.
  size_t key_ = 0;
  // In any other way than by entries in its logs.
  bool has_changed_ = false;
  // What has been added to its logs.
  Tally added_;
  std::string fence_;
  int64_t spare_ = 0;
  std::vector<Shelf> shelves_;
  std::deque<std::string> new_bounds_;
  // For each shelf, the entries that are not yet queued.
  std::vector<Buffer> packs_;

  // A part of a log, and what it comes to.
  Buffer read_;
  std::vector<Entry> netted_;
  std::vector<ValueState::Handle> handles_;
  std::vector<StateMap*> maps_;
  Buffer scratch_;
};

}  // namespace weir
