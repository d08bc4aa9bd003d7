weir_library(weir_json PUBLIC weir_text)
