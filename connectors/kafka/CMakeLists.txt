weir_library(weir_kafka
  PUBLIC weir_connector weir_format
  PRIVATE weir_storage OpenSSL::SSL PkgConfig::rdkafka)
