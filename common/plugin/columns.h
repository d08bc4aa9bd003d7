// Types and columns on their way to users' code and back.
#pragma once

#include <span>

#include "common/base/status.h"
#include "common/data/column.h"
#include "common/plugin/weir/abi.h"

namespace weir {

abi::Type TypeToAbi(const Type& type);
// InvalidArgument if it is dynamic, or nested too deeply.
StatusOr<Type> TypeFromAbi(const abi::Type& type);

// These copy no values, so the columns must outlive the view.
abi::Column ViewOf(const Column& column);
abi::Column ViewAsRow(std::span<const ColumnPtr> columns, size_t size);

// A deep copy. REQUIRES: the view has the layout of `type`.
MutableColumnPtr CopyOf(const abi::Column& view, const Type& type);

}  // namespace weir
