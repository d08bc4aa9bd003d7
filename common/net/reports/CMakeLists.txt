weir_library(weir_monitor SOURCES prometheus.cc quantities.cc status_json.cc PUBLIC weir_base weir_proto)
