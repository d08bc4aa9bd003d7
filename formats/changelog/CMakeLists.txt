weir_library(weir_changelog PUBLIC weir_json)
