# Programs for the tests to record. They name NVIDIA's libraries by soname alone, with no run path, so the same binaries
# run on a GPU, and on the stand-ins when LD_LIBRARY_PATH leads there.
set(CMAKE_SKIP_BUILD_RPATH ON)
# Commands and callbacks have fixed signatures, whatever they need.
add_compile_options(-Wno-unused-parameter)

add_executable(play play.c play_cuda.c play_memory.c play_nvtx.c play_process.c)
target_link_libraries(play PRIVATE standin_cuda nvidia_headers Threads::Threads ${CMAKE_DL_LIBS})
# The test of launch stacks expects a frame for each function.
target_compile_options(play PRIVATE -fno-optimize-sibling-calls)

foreach(name guest_linked guest_dlsym)
  add_library(${name} MODULE guest.c)
  set_target_properties(${name} PROPERTIES C_VISIBILITY_PRESET default)
  target_link_libraries(${name} PRIVATE nvidia_headers Threads::Threads ${CMAKE_DL_LIBS})
  target_link_options(${name} PRIVATE LINKER:-z,now,-z,relro)
endforeach()
target_link_libraries(guest_linked PRIVATE standin_cupti)
target_compile_definitions(guest_dlsym PRIVATE GUEST_USES_DLSYM)
