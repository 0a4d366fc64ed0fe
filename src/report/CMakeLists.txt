find_path(CSV_INCLUDE_DIR csv.h REQUIRED)
find_library(CSV_LIBRARY csv REQUIRED)

add_library(cgleash_report STATIC options.cpp
            read/ad_splitter.cpp read/ad_values.cpp read/figures.cpp read/input.cpp read/json_text.cpp read/need.cpp
            read/report_files.cpp read/report_reader.cpp read/steps.cpp read/table.cpp read/timeline.cpp
            text/console.cpp text/layout.cpp
            chart/axis.cpp chart/svg.cpp
            history/command_name.cpp history/condor_log.cpp history/condor_run.cpp history/hosts.cpp
            history/job_run.cpp history/json_records.cpp history/pbs_log.cpp history/records.cpp history/rows.cpp
            history/sacct.cpp history/slurm_steps.cpp history/sources.cpp history/traces.cpp history/whole_job.cpp
            show/job_reports.cpp show/liveness.cpp show/show.cpp
            plot/panels.cpp plot/plot.cpp plot/step_bars.cpp
            top/live_jobs.cpp top/screen.cpp top/top_output.cpp
            list/list.cpp
            summary/actions.cpp summary/charts.cpp summary/page.cpp summary/prometheus.cpp summary/summary.cpp
            summary/summary_output.cpp summary/wording.cpp
            advise/advise.cpp advise/choice.cpp advise/experience.cpp advise/formats.cpp advise/ladder.cpp
            advise/outlook.cpp advise/read_experience.cpp advise/reason.cpp advise/resize.cpp
            replay/replay.cpp replay/replay_output.cpp
            why/diagnosis.cpp why/explanation.cpp why/grid_engine.cpp why/hold_messages.cpp why/holds.cpp
            why/kernel_log.cpp why/lsf.cpp why/own_report.cpp why/passage.cpp why/pasted.cpp why/pbs.cpp
            why/policy.cpp why/slurm.cpp why/why.cpp)
target_include_directories(cgleash_report SYSTEM PRIVATE ${CSV_INCLUDE_DIR})
target_link_libraries(cgleash_report PUBLIC cgleash_classad nlohmann_json::nlohmann_json PRIVATE ${CSV_LIBRARY})

add_executable(cgleash-report main.cpp)
target_link_libraries(cgleash-report PRIVATE cgleash_report)
install(TARGETS cgleash-report)

# The schema is printed from the table of fields.
set(schema ${PROJECT_BINARY_DIR}/share/cgleash/report.schema.json)
add_executable(print-schema read/schema.cpp)
target_link_libraries(print-schema PRIVATE cgleash_common nlohmann_json::nlohmann_json)
set_target_properties(print-schema PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
add_custom_command(OUTPUT ${schema} COMMAND print-schema > ${schema} DEPENDS print-schema)
add_custom_target(schema ALL DEPENDS ${schema})
install(FILES ${schema} DESTINATION ${CMAKE_INSTALL_DATADIR}/cgleash)
