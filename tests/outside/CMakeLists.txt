# Someone else's project, which tests/test_install.py builds against each installation.
cmake_minimum_required(VERSION 3.18)
project(outside LANGUAGES C CXX)

find_package(warptape 0.1 REQUIRED)
add_compile_options(-Wall -Wextra -Wpedantic -Werror)
set(CMAKE_C_STANDARD 99)
set(CMAKE_CXX_STANDARD 11)

add_executable(record record.c)
target_link_libraries(record PRIVATE warptape::warptape)
add_executable(guard guard.cpp)
target_link_libraries(guard PRIVATE warptape::warptape)
add_executable(read read.c)
target_link_libraries(read PRIVATE warptape::read)
add_executable(ported ported.cpp)
target_link_libraries(ported PRIVATE warptape::gpufl)
add_executable(ported_by_old_name ported.cpp)
target_link_libraries(ported_by_old_name PRIVATE gpufl::gpufl)
