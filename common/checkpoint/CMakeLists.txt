weir_library(weir_checkpoint PUBLIC weir_data weir_storage PRIVATE weir_connector PkgConfig::xxhash)
