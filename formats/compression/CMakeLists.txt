weir_library(weir_compression
  PUBLIC weir_base
  PRIVATE BZip2::BZip2 LibLZMA::LibLZMA PkgConfig::libzstd PkgConfig::snappy ZLIB::ZLIB)
