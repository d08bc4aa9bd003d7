weir_add_job(summing_job summing_job.cc)
target_compile_options(summing_job PRIVATE -O0)

weir_test(operators_test
  SOURCES groups_and_tops_test.cc hot_keys_test.cc operator_harness.cc operators_test.cc over_test.cc recovery_test.cc
          task_test.cc test_job.cc windows_test.cc
  PRIVATE weir_connectors weir_sql weir_worker)
target_compile_definitions(operators_test PRIVATE WEIR_SUMMING_JOB="$<TARGET_FILE:summing_job>")
add_dependencies(operators_test summing_job)
