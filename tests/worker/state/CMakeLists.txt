weir_test(state_test SOURCES state_test.cc PRIVATE weir_state)
