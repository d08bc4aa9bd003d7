weir_library(weir_avro
  PUBLIC weir_format weir_http
  PRIVATE weir_text BZip2::BZip2 LibLZMA::LibLZMA PkgConfig::libzstd PkgConfig::snappy simdjson::simdjson ZLIB::ZLIB)
