# cgleash-report reads ClassAds too.
add_library(cgleash_classad STATIC ad.cpp)
target_link_libraries(cgleash_classad PUBLIC cgleash_common)

add_library(cgleash_htcondor STATIC
            chirp.cpp docker.cpp ending.cpp history.cpp job.cpp job_settings.cpp outcome.cpp records.cpp
            sandbox.cpp site.cpp starter.cpp)
target_link_libraries(cgleash_htcondor PUBLIC cgleash_site cgleash_classad)

foreach(name wrapper docker check)
  add_executable(condor-${name} ${name}_main.cpp)
  target_link_libraries(condor-${name} PRIVATE cgleash_htcondor)
  set_target_properties(condor-${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/libexec/cgleash)
  install(TARGETS condor-${name} DESTINATION ${CMAKE_INSTALL_LIBEXECDIR}/cgleash)
endforeach()

add_subdirectory(${PROJECT_SOURCE_DIR}/packaging/htcondor ${PROJECT_BINARY_DIR}/share/cgleash/htcondor)
