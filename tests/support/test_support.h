// What unit tests share.
#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <random>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/status.h"
#include "common/data/batch.h"

#define ASSERT_OK(...) ASSERT_EQ((__VA_ARGS__), ::absl::OkStatus())
#define EXPECT_OK(...) EXPECT_EQ((__VA_ARGS__), ::absl::OkStatus())

namespace weir {

// The value, or the end of the test program with the error shown.
template <typename T>
T Must(StatusOr<T> result) {
  return std::move(result).value();
}

// A new directory, removed with all in it at the end.
class TempDir {
 public:
  TempDir();
  TempDir(const TempDir&) = delete;
  TempDir& operator=(const TempDir&) = delete;
  ~TempDir();

  const std::string& path() const { return path_; }
  std::string operator/(std::string_view name) const { return path_ + "/" + std::string(name); }

 private:
  std::string path_;
};

// Each row as "+I[1, a, NULL]", with values as CAST gives them in UTC.
std::vector<std::string> RowsOf(const Batch& batch);

// The inverse of RowsOf, for flat rows. "+I[" and "]" may be left out.
Batch BatchOf(const Type& row_type, const std::vector<std::string>& rows);

// For property tests. Types nest up to `depth`; values include NULLs and the extremes.
Type RandomType(std::mt19937_64& random, int depth);
ColumnPtr RandomColumn(std::mt19937_64& random, const Type& type, size_t size);

}  // namespace weir
