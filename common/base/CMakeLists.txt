weir_library(weir_base
  SOURCES bytes.cc flink_keys.cc log.cc option_list.cc options.cc options_file.cc serial_executor.cc
    status.cc strings.cc time_zone.cc
  PUBLIC absl::statusor absl::time absl::flat_hash_map absl::btree fmt::fmt Threads::Threads
  PRIVATE spdlog::spdlog yaml-cpp)
