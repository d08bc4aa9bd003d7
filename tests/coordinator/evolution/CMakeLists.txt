weir_test(state_changes_test SOURCES state_changes_test.cc PRIVATE weir_connectors weir_sql weir_coordinator)
target_compile_definitions(state_changes_test PRIVATE WEIR_FIXTURES="${PROJECT_SOURCE_DIR}/tests/fixtures")
weir_test(backfill_plan_test SOURCES backfill_plan_test.cc PRIVATE weir_connectors weir_sql weir_coordinator)
