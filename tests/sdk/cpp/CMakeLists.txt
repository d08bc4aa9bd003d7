weir_test(api_test SOURCES operators_test.cc state_test.cc windows_test.cc PRIVATE weir_sdk)

# For pytest. Each holds several jobs, which --case chooses among.
foreach(name IN ITEMS streams tables failures)
  weir_add_job(${name}_job jobs/${name}.cc)
  target_compile_options(${name}_job PRIVATE -O0)
endforeach()
weir_add_job(recorded_job ${PROJECT_SOURCE_DIR}/tests/fixtures/recorded_job.cc)
target_compile_options(recorded_job PRIVATE -O0)
add_library(future_job MODULE jobs/future.cc)
set_target_properties(future_job PROPERTIES PREFIX "")
