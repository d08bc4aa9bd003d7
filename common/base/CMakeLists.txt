weir_library(weir_base
  PUBLIC absl::btree absl::flat_hash_map absl::statusor absl::time fmt::fmt Threads::Threads
  PRIVATE PkgConfig::pcre2 PkgConfig::xxhash spdlog::spdlog yaml-cpp)
set_source_files_properties(regex.cc PROPERTIES COMPILE_DEFINITIONS PCRE2_CODE_UNIT_WIDTH=8)
