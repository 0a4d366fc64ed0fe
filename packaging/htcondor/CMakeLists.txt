# The execute node's files name programs by their full paths, and `cmake --install --prefix` may change those.
install(CODE "
  set(libexec \"${CMAKE_INSTALL_LIBEXECDIR}\")
  set(data \"${CMAKE_INSTALL_DATADIR}\")
  foreach(folder libexec data)
    cmake_path(ABSOLUTE_PATH \${folder} BASE_DIRECTORY \"\${CMAKE_INSTALL_PREFIX}\")
    cmake_path(ABSOLUTE_PATH \${folder} NORMALIZE)
  endforeach()
  foreach(name execute-node.conf docker.conf startd-cron.conf)
    configure_file(\"${CMAKE_CURRENT_SOURCE_DIR}/\${name}.in\" \"${CMAKE_CURRENT_BINARY_DIR}/\${name}\" @ONLY)
    file(INSTALL \"${CMAKE_CURRENT_BINARY_DIR}/\${name}\" DESTINATION \"\${data}/cgleash/htcondor\")
  endforeach()")

# retry.sub holds a copy of holds.sub, so that a user can take it anywhere.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS holds.sub)
file(READ holds.sub holds)
string(STRIP "${holds}" holds)
configure_file(retry.sub.in retry.sub @ONLY)
install(FILES access-point.conf retry.conf sizes.conf holds.sub ${CMAKE_CURRENT_BINARY_DIR}/retry.sub
        tmpfiles.conf DESTINATION ${CMAKE_INSTALL_DATADIR}/cgleash/htcondor)
