weir_library(weir_worker PUBLIC weir_net weir_network weir_operators PRIVATE weir_reports weir_services)

foreach(folder IN ITEMS memory state network operators inspect)
  add_subdirectory(${folder})
endforeach()

weir_program(weir-worker PRIVATE weir_net weir_worker)
