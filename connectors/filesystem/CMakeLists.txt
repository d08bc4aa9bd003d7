weir_library(weir_filesystem
  PUBLIC weir_connector weir_storage weir_text
  PRIVATE PkgConfig::libzstd PkgConfig::xxhash ZLIB::ZLIB)
