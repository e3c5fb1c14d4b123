# Third-party code. Static archives come first, so that the program runs on machines that lack them.

set(THREADS_PREFER_PTHREAD_FLAG ON)
find_package(Threads REQUIRED)

function(warptape_find target header stem package)
  find_path(${target}_INCLUDE ${header})
  find_library(${target}_LIBRARY NAMES lib${stem}.a ${stem})
  if(NOT ${target}_INCLUDE OR NOT ${target}_LIBRARY)
    message(FATAL_ERROR "${target} is missing: install ${package}, or run `make`, which does")
  endif()
  add_library(${target} UNKNOWN IMPORTED)
  set_target_properties(${target} PROPERTIES IMPORTED_LOCATION ${${target}_LIBRARY}
                                             INTERFACE_INCLUDE_DIRECTORIES ${${target}_INCLUDE})
endfunction()

warptape_find(zstd zstd.h zstd libzstd-dev)
warptape_find(zlib zlib.h z zlib1g-dev)

# __cxa_demangle, from GCC's C++ support library.
add_library(demangler INTERFACE)
target_link_libraries(demangler INTERFACE -l:libsupc++.a)

# NVIDIA's headers alone: its libraries are loaded at run time.
set(WARPTAPE_NVIDIA_INCLUDE "" CACHE STRING "Directories that hold cuda.h, cupti.h, nvml.h and nvtx3/")
if(NOT WARPTAPE_NVIDIA_INCLUDE)
  execute_process(COMMAND ${PROJECT_SOURCE_DIR}/scripts/setup headers OUTPUT_VARIABLE WARPTAPE_NVIDIA_INCLUDE
                  OUTPUT_STRIP_TRAILING_WHITESPACE RESULT_VARIABLE failed)
  if(failed)
    message(FATAL_ERROR "NVIDIA's headers were not found and could not be fetched: set WARPTAPE_NVIDIA_INCLUDE")
  endif()
endif()
add_library(nvidia_headers INTERFACE)
target_include_directories(nvidia_headers SYSTEM INTERFACE ${WARPTAPE_NVIDIA_INCLUDE})
