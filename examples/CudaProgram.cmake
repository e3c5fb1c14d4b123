# Builds CUDA programs by calling nvcc, so that the project itself needs only a C compiler.
include_guard(GLOBAL)

if(WARPTAPE_CUDA)
  find_program(WARPTAPE_NVCC nvcc HINTS ENV CUDA_HOME PATHS /usr/local/cuda PATH_SUFFIXES bin)
endif()
if(NOT WARPTAPE_NVCC)
  return()
endif()

get_filename_component(nvcc_file ${WARPTAPE_NVCC} REALPATH)
get_filename_component(toolkit ${nvcc_file}/../.. ABSOLUTE)
set(WARPTAPE_TOOLKIT ${toolkit} CACHE INTERNAL "")

# Code for this machine's GPUs. With none: for Turing and Hopper, whose PTX the driver compiles for the others.
execute_process(COMMAND nvidia-smi --query-gpu=compute_cap --format=csv,noheader TIMEOUT 30
                OUTPUT_VARIABLE capabilities RESULT_VARIABLE failed ERROR_QUIET)
string(REGEX MATCHALL "[0-9]+\\.[0-9]" capabilities "${capabilities}")
if(failed OR NOT capabilities)
  set(capabilities 7.5 9.0)
endif()
list(REMOVE_DUPLICATES capabilities)
string(REPLACE "." "" capabilities "${capabilities}")

set(flags -std=c++17 -O2 -Xcompiler=-Wall,-Wextra)
foreach(sm ${capabilities})
  list(APPEND flags -gencode=arch=compute_${sm},code=sm_${sm} -gencode=arch=compute_${sm},code=compute_${sm})
endforeach()
foreach(folder lib64 lib)
  list(APPEND flags -L${toolkit}/${folder} -Xlinker=-rpath,${toolkit}/${folder})
endforeach()
if(WARPTAPE_WERROR)
  list(APPEND flags -Werror=all-warnings -Xcompiler=-Werror)
endif()
set(WARPTAPE_NVCC_FLAGS "${flags}" CACHE INTERNAL "")

# warptape_cuda_program(TARGET OUTPUT SOURCE [ALL] [FLAGS flag...] [DEPENDS header...])
function(warptape_cuda_program target output source)
  cmake_parse_arguments(PARSE_ARGV 3 arg "ALL" "" "FLAGS;DEPENDS")
  set(program ${CMAKE_CURRENT_BINARY_DIR}/${output})
  add_custom_command(OUTPUT ${program} DEPENDS ${source} ${arg_DEPENDS} COMMENT "Building CUDA program ${output}"
                     COMMAND ${WARPTAPE_NVCC} ${WARPTAPE_NVCC_FLAGS} ${arg_FLAGS} -o ${program}
                             ${CMAKE_CURRENT_SOURCE_DIR}/${source} -ldl VERBATIM)
  if(arg_ALL)
    add_custom_target(${target} ALL DEPENDS ${program})
  else()
    add_custom_target(${target} DEPENDS ${program})
  endif()
endfunction()
