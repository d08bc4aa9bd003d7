weir_library(weir_avro
  PUBLIC weir_compression weir_format weir_http
  PRIVATE weir_text simdjson::simdjson ZLIB::ZLIB)
