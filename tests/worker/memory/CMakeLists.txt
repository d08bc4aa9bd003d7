weir_test(memory_test SOURCES memory_account_test.cc memory_budget_test.cc PRIVATE weir_memory)
