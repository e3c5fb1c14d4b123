# AMD's headers alone: its libraries are loaded at run time. Sets WARPTAPE_HAS_AMD.

set(WARPTAPE_AMD AUTO CACHE STRING "Support for AMD GPUs: ON, OFF, or AUTO for wherever the headers can be had")
set(WARPTAPE_AMD_INCLUDE "" CACHE STRING "Directories that hold hip/ and rocm_smi/")
set(amd_include ${WARPTAPE_AMD_INCLUDE})
if(WARPTAPE_AMD AND NOT amd_include)
  if((SKBUILD AND NOT WARPTAPE_FETCH) OR (WARPTAPE_AMD_UNREACHABLE AND WARPTAPE_AMD STREQUAL "AUTO"))
    set(offline offline)
  endif()
  execute_process(COMMAND ${setup} amd-headers ${offline} OUTPUT_VARIABLE amd_include
                  OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
  if(NOT amd_include)
    set(WARPTAPE_AMD_UNREACHABLE ON CACHE INTERNAL "A fetch without a network is slow to fail, so it is tried once")
  endif()
endif()

set(WARPTAPE_HAS_AMD OFF)
if(WARPTAPE_AMD AND amd_include)
  # They may be there and yet be unusable, as ROCm SMI 7's are without libdrm's.
  list(TRANSFORM amd_include PREPEND -isystem OUTPUT_VARIABLE flags)
  execute_process(COMMAND ${CMAKE_C_COMPILER} -std=c11 -fsyntax-only -D__HIP_PLATFORM_AMD__ ${flags}
                          -include rocm_smi/rocm_smi.h -xc ${PROJECT_SOURCE_DIR}/src/sources/amd/hip_abi.h
                  RESULT_VARIABLE failed OUTPUT_QUIET ERROR_VARIABLE complaint)
  if(failed)
    message(WARNING "AMD's headers in ${amd_include} cannot be used:\n${complaint}")
  else()
    set(WARPTAPE_HAS_AMD ON)
  endif()
endif()

add_library(amd_headers INTERFACE)
if(WARPTAPE_HAS_AMD)
  message(STATUS "AMD's headers: ${amd_include}")
  target_include_directories(amd_headers SYSTEM INTERFACE ${amd_include})
  target_compile_definitions(amd_headers INTERFACE __HIP_PLATFORM_AMD__ WT_HAVE_AMD)
elseif(WARPTAPE_AMD AND NOT WARPTAPE_AMD STREQUAL "AUTO")
  message(FATAL_ERROR "AMD's headers were not found and could not be fetched: install libamdhip64-dev and "
                      "librocm-smi-dev, or set WARPTAPE_AMD_INCLUDE")
else()
  message(STATUS "AMD's headers: none, so AMD GPUs are not supported")
endif()

# warptape_amd_part(NAME LIBRARY...) builds src/sources/amd/NAME_*.c, or without the headers NAME_absent.c.
function(warptape_amd_part name)
  set(prefix ${PROJECT_SOURCE_DIR}/src/sources/amd/${name})
  set(sources ${prefix}_absent.c)
  if(WARPTAPE_HAS_AMD)
    file(GLOB sources CONFIGURE_DEPENDS ${prefix}_*.c)
    list(REMOVE_ITEM sources ${prefix}_absent.c)
  endif()
  add_library(wt_${name} STATIC ${sources})
  target_link_libraries(wt_${name} PUBLIC ${ARGN} PRIVATE amd_headers)
endfunction()
