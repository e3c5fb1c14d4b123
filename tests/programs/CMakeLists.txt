# Programs for the tests to record. They name NVIDIA's libraries by soname alone, with no run path, so the same binaries
# run on a GPU, and on the stand-ins when LD_LIBRARY_PATH leads there.
set(CMAKE_SKIP_BUILD_RPATH ON)
# Commands and callbacks have fixed signatures, whatever they need.
add_compile_options(-Wno-unused-parameter)

# The player is compiled once for each set of options, whatever number of programs link it.
function(player name)
  add_library(${name} OBJECT play.c play_cuda.c play_driver.c play_graphs.c play_kernels.c play_memory.c play_nvtx.c
                             play_process.c)
  target_link_libraries(${name} PUBLIC nvidia_headers Threads::Threads ${CMAKE_DL_LIBS})
  # The test of launch stacks expects a frame for each function.
  target_compile_options(${name} PUBLIC -fno-optimize-sibling-calls ${ARGN})
endfunction()

player(player_linked)
add_executable(play)
target_link_libraries(play PRIVATE player_linked standin_cuda)

player(player_per_thread -DCUDA_API_PER_THREAD_DEFAULT_STREAM)
add_executable(play_per_thread)
target_link_libraries(play_per_thread PRIVATE player_per_thread standin_cuda)

# It has to `reach` the driver, or `delegate` to libplay.so.
player(player_unlinked -DPLAY_UNLINKED)
add_executable(play_unlinked)
target_link_libraries(play_unlinked PRIVATE player_unlinked)

# These use warptape's API. The second runs with no driver at all.
add_executable(play_api play_api.c play_listen.c)
target_link_libraries(play_api PRIVATE player_linked standin_cuda warptape_library)
add_executable(play_api_unlinked play_api.c play_listen.c)
target_link_libraries(play_api_unlinked PRIVATE player_unlinked warptape_library)
foreach(name play_api play_api_unlinked)
  target_link_options(${name} PRIVATE LINKER:-rpath,${PROJECT_BINARY_DIR})
endforeach()

add_library(nvtx_tool MODULE nvtx_tool.c)
target_link_libraries(nvtx_tool PRIVATE nvidia_headers)

add_library(play_library MODULE)
target_link_libraries(play_library PRIVATE player_linked standin_cuda)
set_target_properties(play_library PROPERTIES OUTPUT_NAME play)

# A job that was built with AddressSanitizer, for a warptape that was not.
include(CheckCSourceCompiles)
set(CMAKE_REQUIRED_FLAGS -fsanitize=address)
check_c_source_compiles("int main(void) { return 0; }" HAVE_ADDRESS_SANITIZER)
unset(CMAKE_REQUIRED_FLAGS)
if(HAVE_ADDRESS_SANITIZER AND NOT WARPTAPE_SANITIZE)
  player(player_asan -fsanitize=address -Og)
  add_executable(play_asan)
  target_link_libraries(play_asan PRIVATE player_asan standin_cuda -fsanitize=address)
endif()

add_executable(drain drain.c)
target_link_libraries(drain PRIVATE wt_writer)

add_executable(lookups lookups.c)
target_link_libraries(lookups PRIVATE ${CMAKE_DL_LIBS})

# Preloaded into any program, so never sanitized. Its dlsym has to end in a jump.
add_library(wraps_dlsym MODULE preloaded.c)
add_library(wraps_launch MODULE preloaded.c)
add_library(failing_sync MODULE failing_sync.c)
add_library(faults MODULE faults.c)
foreach(name wraps_dlsym wraps_launch failing_sync faults)
  set_target_properties(${name} PROPERTIES C_VISIBILITY_PRESET default)
  target_link_libraries(${name} PRIVATE nvidia_headers ${CMAKE_DL_LIBS})
  target_compile_options(${name} PRIVATE -fno-sanitize=all -O2)
  target_link_options(${name} PRIVATE -fno-sanitize=all)
endforeach()
target_compile_definitions(wraps_dlsym PRIVATE WRAPS_DLSYM)

foreach(name guest_linked guest_dlsym)
  add_library(${name} MODULE guest.c)
  set_target_properties(${name} PROPERTIES C_VISIBILITY_PRESET default)
  target_link_libraries(${name} PRIVATE nvidia_headers Threads::Threads ${CMAKE_DL_LIBS})
  target_link_options(${name} PRIVATE LINKER:-z,now,-z,relro)
endforeach()
target_link_libraries(guest_linked PRIVATE standin_cupti)
target_compile_definitions(guest_dlsym PRIVATE GUEST_USES_DLSYM)
