# Operators, connectors, SQL and the CLI are tested through the real programs, by pytest.
foreach(folder IN ITEMS support common/base common/data common/expr common/format coordinator worker/network worker/state bench/kernels)
  add_subdirectory(${folder})
endforeach()
