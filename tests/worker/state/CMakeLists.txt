weir_test(state_test SOURCES disk_test.cc large_state_test.cc state_test.cc PRIVATE weir_state)
