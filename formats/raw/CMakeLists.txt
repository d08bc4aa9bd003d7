weir_library(weir_raw PUBLIC weir_format PRIVATE weir_text)
