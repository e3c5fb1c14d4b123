# A project of its own, with the kernels that the tests beside it look at:
#   cmake -B build && cmake --build build && pytest
cmake_minimum_required(VERSION 3.20)
set(CMAKE_CUDA_ARCHITECTURES 75-real 90 CACHE STRING "The GPUs to compile for")
set(CMAKE_BUILD_TYPE Release CACHE STRING "")
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
project(warptape_testing_examples LANGUAGES CUDA)

foreach(program coalescing diamond)
  add_executable(${program} ${program}.cu)
  target_link_libraries(${program} PRIVATE ${CMAKE_DL_LIBS})
endforeach()

add_library(kernels OBJECT kernels.cu)
