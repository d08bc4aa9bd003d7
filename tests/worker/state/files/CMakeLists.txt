weir_test(state_files_test SOURCES state_files_test.cc PRIVATE weir_state)
