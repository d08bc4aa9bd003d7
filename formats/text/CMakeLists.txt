weir_library(weir_text PUBLIC weir_format)
