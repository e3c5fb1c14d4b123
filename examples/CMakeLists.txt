include(CudaProgram.cmake)

if(WARPTAPE_NVCC)
  # Part of the default build only with the tests: a toolkit that cannot build it must not stop warptape's own build.
  if(WARPTAPE_TESTS)
    set(by_default ALL)
  endif()
  warptape_cuda_program(example pipeline pipeline.cu ${by_default})
endif()

add_library(example_listen MODULE listen.c)
set_target_properties(example_listen PROPERTIES OUTPUT_NAME listen)
target_link_libraries(example_listen PRIVATE warptape_library)

add_executable(example_scopes scopes.c)
set_target_properties(example_scopes PROPERTIES OUTPUT_NAME scopes C_STANDARD 99)
target_link_libraries(example_scopes PRIVATE warptape_library ${CMAKE_DL_LIBS})

add_executable(read_tape read_tape.c)
target_link_libraries(read_tape PRIVATE warptape_read)
