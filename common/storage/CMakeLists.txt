weir_library(weir_storage
  SOURCES file_system.cc local_file_system.cc
    s3/s3_client.cc s3/s3_config.cc s3/s3_file_system.cc s3/s3_reading.cc s3/s3_writing.cc s3/s3_xml.cc
  PUBLIC weir_base
  PRIVATE OpenSSL::Crypto)
