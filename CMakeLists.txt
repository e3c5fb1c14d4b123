cmake_minimum_required(VERSION 3.18)
project(warptape VERSION 0.1.0 LANGUAGES C)

option(WARPTAPE_WERROR "Treat compiler warnings as errors" OFF)
option(WARPTAPE_TESTS "Build the tests, the stand-ins and the benchmark's programs" OFF)
option(WARPTAPE_CUDA "Build the CUDA programs of the example, tests and benchmark, if nvcc is found" ON)
option(WARPTAPE_PYTHON "Build the Python package, if Python 3.10 or later and its headers are found" ON)
set(WARPTAPE_SANITIZE "" CACHE STRING "Value for -fsanitize=, such as address,undefined or thread")

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "" FORCE)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

add_compile_definitions(_GNU_SOURCE WT_VERSION="${PROJECT_VERSION}")
add_compile_options(-Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wvla -Wformat=2 $<$<C_COMPILER_ID:GNU>:-Wno-format-truncation>
                    $<$<BOOL:${WARPTAPE_WERROR}>:-Werror>)
if(WARPTAPE_SANITIZE)
  add_compile_options(-fsanitize=${WARPTAPE_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${WARPTAPE_SANITIZE})
endif()
include_directories(include src)

include(GNUInstallDirs)
include(cmake/Dependencies.cmake)

# One static library for each folder of src/. The links below are the only dependencies allowed between them.
function(warptape_part name folder)
  file(GLOB sources CONFIGURE_DEPENDS src/${folder}/*.c)
  add_library(wt_${name} STATIC ${sources})
  target_link_libraries(wt_${name} PUBLIC ${ARGN})
endfunction()

warptape_part(base base Threads::Threads ${CMAKE_DL_LIBS})
warptape_part(tape tape wt_base zstd zlib)
warptape_part(config config wt_base)
warptape_part(ring ring wt_tape)
warptape_part(host sources/host wt_tape)
warptape_part(writer writer wt_ring wt_config wt_host wt_nvml m)
warptape_part(analysis analysis wt_tape demangler m)
warptape_part(render render wt_analysis)

# NVML runs in the writer, and the rest of NVIDIA's folder in the job.
add_library(wt_nvml STATIC src/sources/nvidia/nvml.c)
target_link_libraries(wt_nvml PUBLIC wt_base PRIVATE nvidia_headers)
file(GLOB nvidia_sources CONFIGURE_DEPENDS src/sources/nvidia/*.c)
list(FILTER nvidia_sources EXCLUDE REGEX "/nvml\\.c$")

# The library that enters the job. Its threads and hooks outlive any dlclose, so it is never unloaded.
set(exports ${PROJECT_SOURCE_DIR}/src/recorder/exports.map)
file(GLOB recorder_sources CONFIGURE_DEPENDS src/api/*.c src/recorder/*.c)
add_library(warptape_library SHARED ${recorder_sources} ${nvidia_sources})
set_target_properties(warptape_library PROPERTIES OUTPUT_NAME warptape LINK_DEPENDS ${exports})
target_include_directories(warptape_library INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_link_libraries(warptape_library PRIVATE wt_ring wt_config wt_host nvidia_headers)
# So that a watched launch is one run of code: see launch_shortcut.c.
target_compile_options(warptape_library PRIVATE $<$<C_COMPILER_ID:GNU>:-flto> -fno-plt)
target_link_options(warptape_library PRIVATE "$<$<C_COMPILER_ID:GNU>:-flto;-flto-partition=one>")
target_link_options(warptape_library PRIVATE LINKER:--version-script=${exports},--as-needed,-z,now,-z,nodelete,-z,defs,-Bsymbolic-functions)

# What `watch` preloads. It enters programs that have no sanitizer, and its dlsym must end in a tail call.
add_library(warptape_preload SHARED src/preload/preload.c)
set_target_properties(warptape_preload PROPERTIES OUTPUT_NAME warptape-watch)
target_compile_options(warptape_preload PRIVATE -O2 -foptimize-sibling-calls -fno-sanitize=all)
target_link_options(warptape_preload PRIVATE -fno-sanitize=all LINKER:--as-needed,-z,now,-z,defs)
target_link_libraries(warptape_preload PRIVATE ${CMAKE_DL_LIBS})

file(GLOB cli_sources CONFIGURE_DEPENDS src/cli/*.c)
add_executable(warptape ${cli_sources})
target_compile_definitions(warptape PRIVATE WT_INSTALL_LIBDIR="${CMAKE_INSTALL_LIBDIR}")
target_link_libraries(warptape PRIVATE wt_render wt_writer wt_config)
add_dependencies(warptape warptape_library warptape_preload)

add_subdirectory(src/sources/nvidia/listen)
add_subdirectory(src/doctor)
add_subdirectory(src/reading)
add_subdirectory(src/formats)
add_subdirectory(src/export)
add_subdirectory(src/gpufl)
add_subdirectory(src/view)
add_subdirectory(python)
include(cmake/Install.cmake)

add_subdirectory(examples)
if(WARPTAPE_TESTS)
  foreach(folder tests/unit tests/reading tests/standins tests/programs tests/stacks tests/nccl tests/gpufl tests/gpu bench)
    add_subdirectory(${folder})
  endforeach()
endif()
