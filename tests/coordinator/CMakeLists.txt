weir_test(coordinator_test
  SOURCES checkpoint_store_test.cc savepoint_copies_test.cc cluster_test.cc coordinator_test.cc memory_file_system.cc operations_test.cc
          autoscaler_test.cc job_parts_test.cc parts_test.cc scale_test.cc sources_test.cc
          simulated_worker.cc simulation_test.cc
  PRIVATE weir_connectors weir_coordinator weir_net)
