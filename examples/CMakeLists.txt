# A project of its own: cmake -S examples -B build/examples -DCMAKE_PREFIX_PATH=<where Weir is installed>
cmake_minimum_required(VERSION 3.25)
project(WeirExamples LANGUAGES CXX)

find_package(Weir REQUIRED)

weir_add_job(csv_structs csv_structs.cc)
weir_add_job(csv_tuples csv_tuples.cc)
weir_add_job(broadcast_join broadcast_join.cc)
weir_add_job(temporal_join temporal_join.cc)
weir_add_job(fraud fraud.cc)
weir_add_job(sessions sessions.cc)

weir_add_job(functions functions.cc)
configure_file(functions.sql.in functions.sql @ONLY)

enable_testing()
weir_add_test(fraud_test fraud_test.cc)
add_dependencies(fraud_test fraud)
