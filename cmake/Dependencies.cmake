# Third-party code. Static archives come first, so that the program runs on machines that lack them.

set(THREADS_PREFER_PTHREAD_FLAG ON)
find_package(Threads REQUIRED)

# `make` installs what is missing before it comes here. pip cannot, and must leave the source tree alone.
set(setup ${PROJECT_SOURCE_DIR}/scripts/setup)
if(SKBUILD)
  option(WARPTAPE_FETCH "On Debian and Ubuntu, unpack a missing library's package in the build directory" ON)
  list(PREPEND setup ${CMAKE_COMMAND} -E env WARPTAPE_DEPS=${PROJECT_BINARY_DIR}/deps)
endif()

# An archive's symbols stay inside whatever links it. A job may have its own zstd, and Debian's archives are
# position-independent only on this condition.
function(warptape_hide target archive)
  get_filename_component(name ${archive} NAME)
  set_property(TARGET ${target} PROPERTY INTERFACE_LINK_OPTIONS LINKER:--exclude-libs,${name})
endfunction()

set(missing_libraries)
# warptape_find(TARGET HEADER DEBIAN_PACKAGE FEDORA_PACKAGE LIBRARY_NAME...)
function(warptape_find target header debian fedora)
  find_path(${target}_INCLUDE ${header})
  find_library(${target}_LIBRARY NAMES ${ARGN})
  if(WARPTAPE_FETCH AND NOT (${target}_INCLUDE AND ${target}_LIBRARY))
    message(STATUS "${target} is missing: fetching ${debian} for this build")
    execute_process(COMMAND ${setup} unpack ${debian} OUTPUT_VARIABLE CMAKE_PREFIX_PATH OUTPUT_STRIP_TRAILING_WHITESPACE
                    ERROR_QUIET)
    find_path(${target}_INCLUDE ${header})
    find_library(${target}_LIBRARY NAMES ${ARGN})
  endif()
  if(NOT ${target}_INCLUDE OR NOT ${target}_LIBRARY)
    string(APPEND missing_libraries "  ${target} is missing: install ${debian} (Debian, Ubuntu) or ${fedora} (Fedora, RHEL)\n")
    set(missing_libraries "${missing_libraries}" PARENT_SCOPE)
    return()
  endif()
  add_library(${target} UNKNOWN IMPORTED)
  set_target_properties(${target} PROPERTIES IMPORTED_LOCATION ${${target}_LIBRARY}
                                             INTERFACE_INCLUDE_DIRECTORIES ${${target}_INCLUDE})
  warptape_hide(${target} ${${target}_LIBRARY})
endfunction()

warptape_find(zstd zstd.h libzstd-dev libzstd-devel libzstd.a zstd)
warptape_find(zlib zlib.h zlib1g-dev zlib-devel libz.a z)
warptape_find(yajl yajl/yajl_parse.h libyajl-dev yajl-devel libyajl_s.a yajl)
warptape_find(libevent event2/http.h libevent-dev libevent-devel libevent.a event)

# libcurl's header alone: the machine's own library is loaded at run time, with its TLS and its certificates.
find_path(curl_INCLUDE curl/curl.h)
if(WARPTAPE_FETCH AND NOT curl_INCLUDE)
  message(STATUS "curl/curl.h is missing: fetching libcurl4-openssl-dev for this build")
  execute_process(COMMAND ${setup} unpack libcurl4-openssl-dev OUTPUT_VARIABLE fetched OUTPUT_STRIP_TRAILING_WHITESPACE
                  ERROR_QUIET)
  find_path(curl_INCLUDE curl/curl.h PATHS ${fetched}/include PATH_SUFFIXES ${CMAKE_LIBRARY_ARCHITECTURE})
endif()
add_library(curl_headers INTERFACE)
if(curl_INCLUDE)
  target_include_directories(curl_headers SYSTEM INTERFACE ${curl_INCLUDE})
else()
  string(APPEND missing_libraries
         "  curl/curl.h is missing: install libcurl4-openssl-dev (Debian, Ubuntu) or libcurl-devel (Fedora, RHEL)\n")
endif()

# Without its archive and header, `inspect` loads the system's liblz4 when it meets such an image.
find_path(lz4_INCLUDE lz4.h)
find_library(lz4_LIBRARY liblz4.a)
add_library(lz4 INTERFACE)
if(lz4_INCLUDE AND lz4_LIBRARY)
  target_compile_definitions(lz4 INTERFACE WT_HAVE_LZ4)
  target_include_directories(lz4 SYSTEM INTERFACE ${lz4_INCLUDE})
  target_link_libraries(lz4 INTERFACE ${lz4_LIBRARY})
  warptape_hide(lz4 ${lz4_LIBRARY})
elseif(WARPTAPE_LICENSES)
  string(APPEND missing_libraries "  liblz4.a or lz4.h is missing, and a wheel for other machines must carry LZ4\n")
endif()

# __cxa_demangle, from GCC's C++ support library.
execute_process(COMMAND ${CMAKE_C_COMPILER} -print-file-name=libsupc++.a OUTPUT_VARIABLE supcxx
                OUTPUT_STRIP_TRAILING_WHITESPACE)
if(NOT IS_ABSOLUTE "${supcxx}")
  string(APPEND missing_libraries
         "  libsupc++.a is missing: install g++ (Debian, Ubuntu) or libstdc++-static (Fedora, RHEL)\n")
endif()
add_library(demangler INTERFACE)
target_link_libraries(demangler INTERFACE -l:libsupc++.a)
warptape_hide(demangler libsupc++.a)

if(missing_libraries)
  message(FATAL_ERROR "${missing_libraries}" "For a library that is installed elsewhere, set CMAKE_PREFIX_PATH.")
endif()

# NVIDIA's headers alone: its libraries are loaded at run time.
set(WARPTAPE_NVIDIA_INCLUDE "" CACHE STRING "Directories that hold cuda.h, cupti.h, nvml.h and nvtx3/")
if(SKBUILD AND NOT WARPTAPE_NVIDIA_INCLUDE)
  # From the build requirements. Without build isolation, some of them may be absent.
  execute_process(COMMAND ${Python_EXECUTABLE} -c "import nvidia; print(*nvidia.__path__, sep=';', end='')"
                  OUTPUT_VARIABLE wheels ERROR_QUIET)
  foreach(folder ${wheels})
    set(folder ${folder}/cu13/include)
    if(EXISTS ${folder}/cuda.h AND EXISTS ${folder}/cupti.h AND EXISTS ${folder}/nvml.h AND EXISTS ${folder}/crt
       AND EXISTS ${folder}/nvtx3)
      set(WARPTAPE_NVIDIA_INCLUDE ${folder})
      break()
    endif()
  endforeach()
endif()
if(NOT WARPTAPE_NVIDIA_INCLUDE)
  execute_process(COMMAND ${setup} headers OUTPUT_VARIABLE WARPTAPE_NVIDIA_INCLUDE OUTPUT_STRIP_TRAILING_WHITESPACE
                  RESULT_VARIABLE failed)
  if(failed)
    message(FATAL_ERROR "NVIDIA's headers were not found and could not be fetched: set WARPTAPE_NVIDIA_INCLUDE")
  endif()
endif()
message(STATUS "NVIDIA's headers: ${WARPTAPE_NVIDIA_INCLUDE}")
add_library(nvidia_headers INTERFACE)
target_include_directories(nvidia_headers SYSTEM INTERFACE ${WARPTAPE_NVIDIA_INCLUDE})
foreach(folder ${WARPTAPE_NVIDIA_INCLUDE})
  if(EXISTS ${folder}/cuda.h)
    file(STRINGS ${folder}/cuda.h cuda_12 REGEX "^#define CUDA_VERSION 12")
  endif()
endforeach()
if(cuda_12)
  # CUDA 13 added this record. Only its timestamp is used, which has the same place in both.
  target_compile_definitions(nvidia_headers INTERFACE CUpti_ActivityMemoryPool3=CUpti_ActivityMemoryPool2)
endif()
