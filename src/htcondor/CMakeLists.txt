# cgleash-report reads ClassAds too.
add_library(cgleash_classad STATIC ad.cpp)
target_link_libraries(cgleash_classad PUBLIC cgleash_common)

add_library(cgleash_htcondor STATIC
            chirp.cpp docker.cpp ending.cpp history.cpp job.cpp job_settings.cpp node_link.cpp node_message.cpp
            outcome.cpp records.cpp requirements.cpp sandbox.cpp site.cpp starter.cpp)
target_link_libraries(cgleash_htcondor PUBLIC cgleash_site cgleash_classad)
# The programs find each other, and a glidein's config, wherever they are unpacked.
file(RELATIVE_PATH libexec_in_prefix ${CMAKE_INSTALL_PREFIX} ${CMAKE_INSTALL_FULL_LIBEXECDIR}/cgleash)
string(REGEX MATCHALL "[^/]+" levels ${libexec_in_prefix})
list(LENGTH levels levels)
target_compile_definitions(cgleash_htcondor PRIVATE CGLEASH_LEVELS_TO_PREFIX=${levels})

add_library(cgleash_node STATIC node/callers.cpp node/counters.cpp node/deaths.cpp node/files.cpp node/slots.cpp)
target_link_libraries(cgleash_node PUBLIC cgleash_htcondor)

function(add_helper name main library)
  add_executable(condor-${name} ${main})
  target_link_libraries(condor-${name} PRIVATE ${library})
  set_target_properties(condor-${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/libexec/cgleash)
  install(TARGETS condor-${name} DESTINATION ${CMAKE_INSTALL_LIBEXECDIR}/cgleash)
endfunction()
foreach(name wrapper docker check)
  add_helper(${name} ${name}_main.cpp cgleash_htcondor)
endforeach()
add_helper(node node/main.cpp cgleash_node)

# cgleash-condor has the shipped config files built in.
set(shipped ${PROJECT_SOURCE_DIR}/packaging/htcondor)
foreach(file access-point.conf execute-node.conf.in startd-cron.conf.in docker.conf.in tmpfiles.conf)
  string(REGEX REPLACE "[.].*" "" name ${file})
  string(REPLACE - _ name ${name})
  file(READ ${shipped}/${file} ${name})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${shipped}/${file})
endforeach()
file(RELATIVE_PATH libexec_from_bin ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBEXECDIR}/cgleash)
configure_file(setup/shipped.hpp.in shipped.hpp @ONLY)
add_executable(cgleash-condor setup/changes.cpp setup/clashes.cpp setup/condor_config.cpp setup/host.cpp
               setup/main.cpp setup/stages.cpp setup/upkeep.cpp)
target_include_directories(cgleash-condor PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(cgleash-condor PRIVATE cgleash_htcondor)
install(TARGETS cgleash-condor)

add_subdirectory(${PROJECT_SOURCE_DIR}/packaging/htcondor ${PROJECT_BINARY_DIR}/share/cgleash/htcondor)
