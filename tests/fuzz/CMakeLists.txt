# Every build replays corpus/TARGET, which holds the seeds and each input that once broke a parser.
# tests/fuzz/run configures with CGLEASH_LIBFUZZER.
function(add_fuzz_target name library)
  add_executable(fuzz-${name} ${name}.cpp entry.cpp)
  target_link_libraries(fuzz-${name} PRIVATE ${library})
  if(CGLEASH_LIBFUZZER)
    target_compile_definitions(fuzz-${name} PRIVATE CGLEASH_LIBFUZZER)
    target_link_options(fuzz-${name} PRIVATE -fsanitize=fuzzer)
  else()
    add_test(NAME fuzz.${name} COMMAND fuzz-${name} ${CMAKE_CURRENT_SOURCE_DIR}/corpus/${name})
    set_tests_properties(fuzz.${name} PROPERTIES LABELS unit)
  endif()
endfunction()

add_fuzz_target(settings cgleash_launcher)
add_fuzz_target(ads cgleash_classad)
add_fuzz_target(kernel_files cgleash_launcher)
add_fuzz_target(holds cgleash_report)
add_fuzz_target(histories cgleash_report)
