// The dashboard, as dashboard/bundle.js compiles it into the program.
#pragma once

#include <span>
#include <string_view>

namespace weir {

struct DashboardFile {
  std::string_view path;
  std::string_view content_type;
  std::string_view contents;
};

std::span<const DashboardFile> DashboardFiles();

}  // namespace weir
