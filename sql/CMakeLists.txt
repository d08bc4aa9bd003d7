weir_library(weir_sql PUBLIC weir_connector weir_expr weir_plugin PRIVATE weir_format)
