add_subdirectory(compression)
add_subdirectory(text)

# Every format: its folder, and the functions there that offer it.
weir_registry(weir_formats FormatFactory RegisteredFormats common/format/format.h
  "csv CsvFactory"
  "json JsonFactory"
  "raw RawFactory"
  "avro AvroFactory ConfluentAvroFactory"
  "changelog DebeziumFactory CanalFactory MaxwellFactory")
target_link_libraries(weir_formats INTERFACE weir_format)
