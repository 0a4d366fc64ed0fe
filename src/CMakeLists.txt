add_subdirectory(common)
add_subdirectory(launcher)
add_subdirectory(report)
add_subdirectory(htcondor)
