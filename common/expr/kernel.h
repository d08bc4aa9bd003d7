// Kernels compute one call for a batch. Most are not written as kernels, but lifted: see lift.h.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "common/expr/evaluator.h"
#include "common/expr/expr.h"

namespace weir {

// One flag for each row, 0 or 1.
using RowMask = std::vector<uint8_t>;

inline const uint8_t* NullFlags(const Column& column) { return reinterpret_cast<const uint8_t*>(column.nulls()); }
inline uint8_t* MutableNullFlags(Column& column) { return reinterpret_cast<uint8_t*>(column.mutable_nulls()); }
// Sets in `into` the flags that `from` has. `from` may be null.
void AddFlags(const uint8_t* from, uint8_t* into, size_t size);

struct KernelInput {
  // A literal is repeated for each row, and its column may be longer than `size`.
  std::span<const ColumnPtr> arguments;
  size_t size = 0;
  // Null, or flags for the rows whose results nobody reads. Such a row must not make the kernel fail.
  const uint8_t* skip = nullptr;

  const Column& operator[](size_t index) const { return *arguments[index]; }
  bool Skips(size_t row) const { return skip != nullptr && skip[row] != 0; }
};

// Belongs to one Evaluator, and so to one thread. It may keep what it has prepared from batch to batch.
class Kernel {
 public:
  virtual ~Kernel() = default;
  // A column of the call's type, with at least `input.size` rows. `input` is borrowed for the call, but the result
  // may share its columns. An error names the value that caused it.
  virtual StatusOr<ColumnPtr> Run(const KernelInput& input) = 0;
  // True if it never fails, and skipping rows would cost more than computing them.
  virtual bool is_cheap() const { return false; }
};

using KernelPtr = std::unique_ptr<Kernel>;
// `call` outlives the kernel.
using KernelFactory = KernelPtr (*)(const Expr& call, const EvalContext& context);

// The first `size` rows.
ColumnPtr FirstRows(ColumnPtr column, size_t size);

// Row i of the result is row i of sources[choices[i]].
ColumnPtr ChooseRows(const Type& type, std::span<const ColumnPtr> sources, std::span<const uint32_t> choices);

// A kernel made of a function of whole columns.
template <StatusOr<ColumnPtr> (*kFunction)(const Expr& call, const KernelInput& input), bool kCheap = false>
KernelPtr Columnwise(const Expr& call, const EvalContext& /*context*/) {
  class ColumnwiseKernel final : public Kernel {
   public:
    explicit ColumnwiseKernel(const Expr& call) : call_(call) {}
    StatusOr<ColumnPtr> Run(const KernelInput& input) override { return kFunction(call_, input); }
    bool is_cheap() const override { return kCheap; }

   private:
    const Expr& call_;
  };
  return std::make_unique<ColumnwiseKernel>(call);
}

}  // namespace weir
