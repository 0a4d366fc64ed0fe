add_library(cgleash_htcondor STATIC
            ad_files.cpp chirp.cpp history.cpp job.cpp outcome.cpp records.cpp sandbox.cpp site.cpp starter.cpp
            wrapper.cpp)
target_link_libraries(cgleash_htcondor PUBLIC cgleash_launcher)

add_executable(condor-wrapper main.cpp)
target_link_libraries(condor-wrapper PRIVATE cgleash_htcondor)
set_target_properties(condor-wrapper PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/libexec/cgleash)
install(TARGETS condor-wrapper DESTINATION ${CMAKE_INSTALL_LIBEXECDIR}/cgleash)

add_subdirectory(${PROJECT_SOURCE_DIR}/packaging/htcondor ${PROJECT_BINARY_DIR}/share/cgleash/htcondor)
