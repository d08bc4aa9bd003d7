weir_library(weir_http PUBLIC weir_base PRIVATE CURL::libcurl)
