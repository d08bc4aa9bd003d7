weir_library(weir_state PUBLIC weir_data weir_proto PRIVATE weir_checkpoint weir_memory ${rocksdb_library} PkgConfig::xxhash)
