weir_test(leadership_test SOURCES fencing_test.cc PRIVATE weir_leadership)
