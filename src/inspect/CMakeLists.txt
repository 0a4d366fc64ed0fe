add_library(cgleash_inspect STATIC
            axis.cpp commands.cpp diagnosis.cpp hold_groups.cpp hold_messages.cpp holds.cpp input.cpp
            job_ads.cpp job_text.cpp json_walk.cpp layout.cpp mail.cpp need.cpp options.cpp plot.cpp
            report_files.cpp report_reader.cpp show.cpp summary.cpp summary_output.cpp timeline.cpp why.cpp)
target_link_libraries(cgleash_inspect PUBLIC cgleash_base PRIVATE cxxopts::cxxopts nlohmann_json::nlohmann_json)

add_executable(cgleash-report main.cpp)
target_link_libraries(cgleash-report PRIVATE cgleash_inspect)

install(TARGETS cgleash-report)
install(FILES report.schema.json DESTINATION ${CMAKE_INSTALL_DATADIR}/cgleash)
