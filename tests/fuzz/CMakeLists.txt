# One program, <build>/tests/fuzz/fuzz, has all targets. It is libFuzzer's if the sanitizers include fuzzer-no-link.
file(GLOB sources CONFIGURE_DEPENDS *.c)
if(WARPTAPE_SANITIZE MATCHES "fuzzer")
  list(FILTER sources EXCLUDE REGEX "/main_brief\\.c$")
  # Only the product's edges guide the fuzzer, and are counted.
  set_source_files_properties(${sources} PROPERTIES COMPILE_OPTIONS -fno-sanitize=fuzzer-no-link)
  set(engine -fsanitize=fuzzer)
else()
  list(FILTER sources EXCLUDE REGEX "/main_libfuzzer\\.c$")
endif()

# Parsers that are in no static library.
set(src ${PROJECT_SOURCE_DIR}/src)
file(GLOB gpufl_reading CONFIGURE_DEPENDS ${src}/gpufl/reading/*.c)
set(cli address budgets comparing flags input offers processes report_options terminal)
list(TRANSFORM cli REPLACE ".+" "${src}/cli/\\0.c")
add_executable(fuzz ${sources} ${gpufl_reading} ${cli} ${src}/sources/nvidia/engines/reach.c)
target_link_libraries(fuzz PRIVATE wt_reading wt_export wt_monitor wt_fleet wt_warehouse wt_doctor libevent curl_headers
                                   nvidia_headers)
# The client finds libcurl's stand-ins with dlsym.
set_target_properties(fuzz PROPERTIES ENABLE_EXPORTS ON)
target_compile_definitions(fuzz PRIVATE TESTS_FOLDER="${PROJECT_SOURCE_DIR}/tests")

set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${sources})
foreach(source IN LISTS sources)
  file(STRINGS ${source} wrapped REGEX "^STANDIN")
  string(REGEX REPLACE "STANDIN\\(([a-z_]+)\\)\\\\?;" "LINKER:--wrap=\\1" wrapped "${wrapped}")
  target_link_options(fuzz PRIVATE ${wrapped})
endforeach()
target_link_options(fuzz PRIVATE ${engine})

# The targets run on one thread.
if(WARPTAPE_SANITIZE STREQUAL "thread")
  set_target_properties(fuzz PROPERTIES EXCLUDE_FROM_ALL ON)
endif()
