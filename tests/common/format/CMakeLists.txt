weir_test(format_test SOURCES messages_test.cc secrets_test.cc PRIVATE weir_format)
