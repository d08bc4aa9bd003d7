weir_library(weir_storage PUBLIC weir_http pugixml::pugixml PRIVATE OpenSSL::SSL simdjson::simdjson)
