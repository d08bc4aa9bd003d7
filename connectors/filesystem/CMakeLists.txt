weir_library(weir_filesystem
  PUBLIC weir_connector weir_storage weir_text
  PRIVATE weir_compression PkgConfig::xxhash)
