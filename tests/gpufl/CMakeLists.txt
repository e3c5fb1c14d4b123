# Programs that are written against gpufl's C++ header.
enable_language(CXX)
set(CMAKE_CXX_STANDARD 11)
set(CMAKE_CXX_EXTENSIONS OFF)
get_directory_property(options COMPILE_OPTIONS)
list(REMOVE_ITEM options -Wstrict-prototypes -Wmissing-prototypes)
set_directory_properties(PROPERTIES COMPILE_OPTIONS "${options};-Wpedantic")

add_executable(gpufl_play play.cpp)
target_link_libraries(gpufl_play PRIVATE warptape_gpufl nvidia_headers Threads::Threads ${CMAKE_DL_LIBS})

add_executable(gpufl_example ${PROJECT_SOURCE_DIR}/examples/gpufl_program.cpp)
target_link_libraries(gpufl_example PRIVATE warptape_gpufl)
