weir_test(connector_test
  SOURCES at_once_test.cc committers_test.cc option_reference_test.cc options_test.cc stored_form_test.cc
  PRIVATE weir_connectors weir_storage weir_worker)
target_compile_definitions(connector_test PRIVATE "WEIR_SOURCE_DIR=\"${PROJECT_SOURCE_DIR}\"")
weir_test(history_test SOURCES history_test.cc PRIVATE weir_compression weir_connectors)
