include(${PROJECT_SOURCE_DIR}/examples/CudaProgram.cmake)

add_executable(make_tape make_tape.c)
target_link_libraries(make_tape PRIVATE wt_tape)

add_executable(scope_loop workloads/scope_loop.c)
target_link_libraries(scope_loop PRIVATE warptape_library)

if(WARPTAPE_NVCC)
  warptape_cuda_program(bench_launch_storm launch_storm workloads/launch_storm.cu ALL)

  find_library(WARPTAPE_FLOOR_CUPTI NAMES cupti libcupti.so.13 libcupti.so.12 HINTS ${WARPTAPE_TOOLKIT} /usr/local/cuda
               PATH_SUFFIXES lib64 lib extras/CUPTI/lib64)
  if(WARPTAPE_FLOOR_CUPTI)
    add_library(cupti_floor MODULE cupti_floor.c)
    target_link_libraries(cupti_floor PRIVATE nvidia_headers ${WARPTAPE_FLOOR_CUPTI} Threads::Threads)
  endif()
endif()
