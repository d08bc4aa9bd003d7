weir_library(weir_format PUBLIC weir_data)
