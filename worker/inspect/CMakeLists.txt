weir_library(weir_inspect SOURCES operator_state.cc table_rows.cc PUBLIC weir_data weir_proto PRIVATE weir_operators)
