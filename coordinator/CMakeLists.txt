weir_library(weir_coordinator
  SOURCES
    # The state machines.
    autoscaler.cc checkpoint_history.cc checkpoint_tracker.cc cluster.cc cluster_slots.cc deploy_messages.cc
    execution.cc findings.cc inheritance.cc job.cc job_config.cc job_durability.cc job_failures.cc job_metrics.cc
    job_operations.cc job_scaling.cc job_versions.cc pipeline_run.cc pipelines.cc restart_policy.cc result_relay.cc
    worker_pool.cc
    # Storage.
    checkpoint_store.cc job_storage.cc savepoint_copies.cc splits.cc
    # The shell around both.
    client_service.cc coordinator.cc serial_queues.cc shell.cc worker_gateway.cc
  PUBLIC weir_base weir_checkpoint weir_connector weir_plugin weir_proto weir_storage
  PRIVATE weir_monitor weir_rpc weir_state_changes PkgConfig::xxhash)
set_source_files_properties(savepoint_copies.cc PROPERTIES COMPILE_DEFINITIONS WEIR_VERSION="${PROJECT_VERSION}")

add_subdirectory(leadership)
add_subdirectory(web)

weir_program(weir-coordinator SOURCES main.cc PRIVATE weir_leadership weir_web)
