weir_library(weir_leadership
  SOURCES candidate.cc election.cc epoch_directories.cc etcd_client.cc fenced_file_system.cc leadership_config.cc
  PUBLIC weir_coordinator
  PRIVATE weir_rpc)
