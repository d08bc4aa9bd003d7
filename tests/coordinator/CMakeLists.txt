weir_test(coordinator_test
  SOURCES checkpoint_store_test.cc cluster_test.cc coordinator_test.cc memory_file_system.cc parts_test.cc
          simulated_worker.cc simulation_test.cc
  PRIVATE weir_coordinator weir_rpc)
