# The Debian package: all that `cmake --install` gives, and the files that belong only under /.
set(here ${CMAKE_CURRENT_LIST_DIR})
set(only_packaged COMPONENT system EXCLUDE_FROM_ALL)
install(FILES ${here}/weir-coordinator.service ${here}/weir-worker.service
  DESTINATION /lib/systemd/system ${only_packaged})
install(FILES ${here}/weir.yaml DESTINATION /etc/weir ${only_packaged})
install(FILES ${here}/weir.default DESTINATION /etc/default RENAME weir
  PERMISSIONS OWNER_READ OWNER_WRITE ${only_packaged})
install(FILES ${here}/weir.bash DESTINATION share/bash-completion/completions RENAME weir ${only_packaged})
install(FILES README.md DESTINATION share/doc/weir ${only_packaged})
# These are linked in, so their licences go along.
foreach(library IN ITEMS absl grpc protobuf rocksdb)
  install(FILES /usr/share/doc/lib${library}-dev/copyright DESTINATION share/doc/weir RENAME copyright.${library}
    OPTIONAL ${only_packaged})
endforeach()
install(FILES /usr/share/doc/nlohmann-json3-dev/copyright DESTINATION share/doc/weir RENAME copyright.nlohmann-json
  OPTIONAL ${only_packaged})
install(DIRECTORY docs examples DESTINATION share/doc/weir ${only_packaged} PATTERN __pycache__ EXCLUDE)
install(DIRECTORY deploy/prometheus DESTINATION share/weir ${only_packaged})
install(DIRECTORY proto/weir DESTINATION share/weir/proto ${only_packaged})

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_NAME weir)
set(CPACK_PACKAGE_CONTACT "The Weir project <weir@localhost>")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "distributed stream processor that runs Flink SQL")
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION
  "Weir runs streaming jobs in SQL or C++, in one process or on a cluster, and\ncommits their output exactly once.

This package holds the weir command, both daemons, and the C++ SDK.")
set(CPACK_DEBIAN_PACKAGE_SECTION database)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_DEPENDS "adduser, ca-certificates, tzdata")
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA ${here}/conffiles ${here}/postinst ${here}/prerm ${here}/postrm)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
set(CPACK_STRIP_FILES ON)
set(CPACK_INSTALL_CMAKE_PROJECTS "${PROJECT_BINARY_DIR};Weir;ALL;/;${PROJECT_BINARY_DIR};Weir;system;/")
include(CPack)
