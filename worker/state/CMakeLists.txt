weir_library(weir_state PUBLIC weir_data PRIVATE weir_checkpoint ${rocksdb_library} PkgConfig::xxhash)
