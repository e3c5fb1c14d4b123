# Stand-ins for AMD's libraries, beside NVIDIA's, and a HIP program that is linked with the runtime or loads it later.
if(NOT WARPTAPE_HAS_AMD)
  return()
endif()

function(amd_standin folder name version)
  add_library(standin_${folder} SHARED ${ARGN})
  set_target_properties(standin_${folder} PROPERTIES OUTPUT_NAME ${name} SOVERSION ${version} C_VISIBILITY_PRESET default
                        LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/standins/${folder})
  target_link_libraries(standin_${folder} PRIVATE amd_headers)
  target_compile_options(standin_${folder} PRIVATE -Wno-unused-parameter)
endfunction()

amd_standin(hip amdhip64 6 hip.c hip_graphs.c hip_plain.c)
amd_standin(smi rocm_smi64 7 smi.c)
target_link_libraries(standin_hip PRIVATE ${CMAKE_DL_LIBS})

add_library(hip_scenes SHARED scenes.c scenes_calls.c)
set_target_properties(hip_scenes PROPERTIES C_VISIBILITY_PRESET default SKIP_BUILD_RPATH ON)
target_link_libraries(hip_scenes PRIVATE amd_headers standin_hip)

add_executable(hip_linked main.c)
target_link_libraries(hip_linked PRIVATE hip_scenes)
target_link_options(hip_linked PRIVATE LINKER:-rpath-link,$<TARGET_FILE_DIR:standin_hip>)
add_executable(hip_late main.c)
target_compile_definitions(hip_late PRIVATE SCENES="$<TARGET_FILE:hip_scenes>")
target_link_libraries(hip_late PRIVATE ${CMAKE_DL_LIBS})
add_dependencies(hip_late hip_scenes)
