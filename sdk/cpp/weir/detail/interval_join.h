#pragma once

#include <algorithm>
#include <utility>

#include "weir/detail/row_operators.h"
#include "weir/detail/state_cells.h"

namespace weir::inline sdk {
namespace detail {

// Pairs rows of one key whose right time less their left time is from `lower` to `upper`. A row is kept until the
// watermark says that no partner can come.
template <typename Left, typename Right, typename Out, typename Function>
class IntervalJoinOperator final : public Unary<Left, Function> {
 public:
  IntervalJoinOperator(abi::Host& engine, const Step& step, const Function& function, int64_t lower, int64_t upper)
      : Unary<Left, Function>(engine, step, function), lower_(lower), upper_(upper) {}

  void Process(uint32_t input, const abi::Rows& rows) override {
    if (input == 0) {
      Join(rows, this->reader_, *lefts_, *rights_, lower_, upper_,
           [&](const Left& left, const Right& right) { return this->function_(left, right); });
    } else {
      Join(rows, right_reader_, *rights_, *lefts_, -upper_, -lower_,
           [&](const Right& right, const Left& left) { return this->function_(left, right); });
    }
  }

  void OnTimer(abi::Clock clock, uint32_t timer_key, int64_t due) override {
    this->MoveTo(clock, timer_key, due);
    lefts_->EraseWhile([&](Item item) { return item.first + upper_ <= due; });
    rights_->EraseWhile([&](Item item) { return item.first - lower_ <= due; });
  }

 private:
  // The row's time, and its arrival.
  using Item = std::pair<int64_t, int64_t>;

  template <typename Own, typename Other, typename Pair>
  void Join(const abi::Rows& rows, RecordReader<Own>& reader, MapCell<Item, Own>& own, MapCell<Item, Other>& others,
            int64_t lower, int64_t upper, const Pair& pair) {
    const int64_t watermark = this->host.Watermark();
    this->ForEachRow(reader, rows, [&](const Own& record) {
      const int64_t own_time = this->time;
      if (own_time <= watermark) return this->host.CountLate(1);
      const Item from(own_time + lower, INT64_MIN);
      others.Scan(&from, [&](Item item, const Other& other) {
        if (item.first > own_time + upper) return false;
        this->time = std::max(own_time, item.first);
        this->outlet().Add(static_cast<const Out&>(pair(record, other)));
        return true;
      });
      own.Put({own_time, own.NextSequence()}, record);
      this->host.SetTimer(abi::Clock::kEvent, this->key, own_time + std::max<int64_t>(upper, 0));
    });
  }

  const int64_t lower_;
  const int64_t upper_;
  RecordReader<Right> right_reader_{this->setting.inputs[1]};
  std::shared_ptr<MapCell<Item, Left>> lefts_ = MakeCell<MapCell<Item, Left>>(*this, "left", Duration());
  std::shared_ptr<MapCell<Item, Right>> rights_ = MakeCell<MapCell<Item, Right>>(*this, "right", Duration());
};

}  // namespace detail
}  // namespace weir::inline sdk
