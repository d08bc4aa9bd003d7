#include "weir/windows.h"

#include "weir/detail/bytes.h"

namespace weir::inline sdk {
namespace {

// Sums of these and times then cannot overflow.
int64_t CheckedSize(int64_t size, const std::string& what) {
  if (size <= 0 || size > INT64_MAX / 8)
    detail::Fail("the " + what + " must be positive, and is " + std::to_string(size));
  return size;
}

}  // namespace

Windows Tumbling(Duration size, Duration offset) { return Sliding(size, size, offset); }

Windows Sliding(Duration size, Duration slide, Duration offset) {
  return {Windows::Kind::kSliding, CheckedSize(size.count(), "size of a window"),
          CheckedSize(slide.count(), "slide of a window"), offset.count() % slide.count()};
}

Windows Sessions(Duration gap) { return {Windows::Kind::kSession, CheckedSize(gap.count(), "gap between sessions")}; }

Windows Counting(int64_t size, int64_t slide) {
  return {Windows::Kind::kCount, CheckedSize(size, "size of a window"),
          CheckedSize(slide != 0 ? slide : size, "slide of a window"), -size};
}

}  // namespace weir::inline sdk
