weir_library(weir_cli
  SOURCES
    cluster_commands.cc console.cc coordinator_client.cc interrupts.cc job_reporter.cc job_runner.cc live_table.cc
    operation_commands.cc
    option_reference.cc result_journal.cc result_printer.cc result_receiver.cc script_commands.cc script_loader.cc
    state_directory.cc status_json.cc status_text.cc text_table.cc
    inspect_command.cc stored_job_text.cc
  PUBLIC weir_rpc weir_sql
  PRIVATE weir_local weir_storage PkgConfig::utf8proc)

weir_program(weir SOURCES main.cc PRIVATE weir_cli)
target_compile_definitions(weir PRIVATE WEIR_VERSION="${PROJECT_VERSION}")
