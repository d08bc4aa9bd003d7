weir_library(weir_csv PUBLIC weir_text)
