include(CudaProgram.cmake)

if(WARPTAPE_NVCC)
  # Part of the default build only with the tests: a toolkit that cannot build it must not stop warptape's own build.
  if(WARPTAPE_TESTS)
    set(by_default ALL)
  endif()
  warptape_cuda_program(example pipeline pipeline.cu ${by_default})
endif()
