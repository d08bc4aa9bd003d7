weir_test(format_test
  SOURCES avro_test.cc changelog_test.cc compression_test.cc csv_test.cc messages_test.cc round_trip_test.cc
          secrets_test.cc values_test.cc
  PRIVATE weir_formats)
