weir_test(memory_test SOURCES memory_budget_test.cc PRIVATE weir_memory)
