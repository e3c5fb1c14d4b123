# A unit test like the others, but of the shared library, through its public header.
if(TARGET unit_fixture)
  add_executable(test_reading test_reading.c)
  target_include_directories(test_reading PRIVATE ../unit)
  target_link_libraries(test_reading PRIVATE warptape_read unit_fixture)
  set_target_properties(test_reading PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/unit)
  add_dependencies(unit_tests test_reading)
endif()
