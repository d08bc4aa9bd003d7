weir_library(weir_cli
  PUBLIC weir_local weir_sql
  PRIVATE weir_format weir_net weir_reports weir_services OpenSSL::Crypto PkgConfig::libedit PkgConfig::utf8proc)

weir_program(weir PRIVATE weir_cli weir_net)
target_compile_definitions(weir PRIVATE WEIR_VERSION="${PROJECT_VERSION}")
