weir_test(format_test SOURCES avro_test.cc csv_test.cc messages_test.cc secrets_test.cc PRIVATE weir_format)
