weir_library(weir_postgres PUBLIC weir_connector weir_format weir_storage PRIVATE weir_text PkgConfig::libpq)
