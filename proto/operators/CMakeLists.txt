weir_library(weir_traits PUBLIC weir_proto)
