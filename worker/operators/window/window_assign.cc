#include <memory>
#include <utility>
#include <vector>

#include "worker/operators/window/window_grid.h"
#include "worker/operators/window/windows.h"

namespace weir {
namespace {

class WindowAssign final : public Operator {
 public:
  WindowAssign(WindowGrid grid, size_t batch_rows) : grid_(std::move(grid)), batch_rows_(batch_rows) {}

  Status Process(int /*input*/, const Batch& batch, Output& out) override {
    WEIR_RETURN_IF_ERROR(grid_.clock().TimesOf(batch, times_));
    for (uint32_t row = 0; row < batch.size; ++row) {
      for (Millis end = grid_.FirstEnd(times_[row]), last = grid_.LastEnd(times_[row]); end <= last;
           end += grid_.step()) {
        if (rows_.size() == batch_rows_) WEIR_RETURN_IF_ERROR(EmitRows(batch, out));
        rows_.push_back(row);
        starts_.push_back(grid_.StartOf(end));
        ends_.push_back(end);
      }
    }
    return EmitRows(batch, out);
  }

 private:
  Status EmitRows(const Batch& batch, Output& out) {
    Batch assigned = grid_.tumbles() && rows_.size() == batch.size ? batch : batch.Take(rows_);
    grid_.clock().AppendColumns(starts_, ends_, assigned);
    rows_.clear();
    starts_.clear();
    ends_.clear();
    return out.Emit(assigned);
  }

  WindowGrid grid_;
  const size_t batch_rows_;
  std::vector<Millis> times_;
  std::vector<uint32_t> rows_;
  std::vector<Millis> starts_;
  std::vector<Millis> ends_;
};

}  // namespace

OperatorOr MakeWindowAssign(OperatorContext& context) {
  const v1::Window& window = context.spec.window_assign().window();
  if (window.kind() == v1::Window::SESSION) return MakeSessionAssign(context);
  WEIR_ASSIGN_OR_RETURN(WindowGrid grid, WindowGrid::Make(context, window));
  std::vector<Field> fields(context.input_types[0].fields().begin(), context.input_types[0].fields().end());
  grid.clock().AppendFields(fields);
  WEIR_RETURN_IF_ERROR(context.CheckOutput(fields));
  return std::make_unique<WindowAssign>(std::move(grid), context.batch_rows);
}

}  // namespace weir
