weir_library(weir_base
  PUBLIC absl::btree absl::flat_hash_map absl::statusor absl::time fmt::fmt nlohmann_json::nlohmann_json Threads::Threads
  PRIVATE OpenSSL::Crypto PkgConfig::pcre2 PkgConfig::utf8proc PkgConfig::xxhash simdjson::simdjson spdlog::spdlog yaml-cpp)
set_source_files_properties(regex.cc PROPERTIES COMPILE_DEFINITIONS PCRE2_CODE_UNIT_WIDTH=8)
