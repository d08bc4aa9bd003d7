weir_library(weir_coordinator
  SOURCES
    # The state machines.
    checkpoint_tracker.cc cluster.cc execution.cc job.cc job_config.cc job_durability.cc job_metrics.cc
    restart_policy.cc result_relay.cc worker_pool.cc
    # Storage.
    checkpoint_store.cc job_storage.cc splits.cc
    # The shell around both.
    client_service.cc coordinator.cc serial_queues.cc shell.cc worker_gateway.cc
  PUBLIC weir_base weir_checkpoint weir_connector weir_plugin weir_proto weir_storage
  PRIVATE weir_rpc)

add_subdirectory(leadership)

weir_program(weir-coordinator SOURCES http_server.cc main.cc PRIVATE weir_leadership weir_rpc PkgConfig::httplib)
