# Stand-ins for NVIDIA's libraries, each in a directory of its own so that a test can leave one out.

function(standin folder name version)
  add_library(standin_${folder} SHARED ${ARGN})
  set_target_properties(standin_${folder} PROPERTIES OUTPUT_NAME ${name} SOVERSION ${version} SKIP_BUILD_RPATH ON
                        LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/${folder} C_VISIBILITY_PRESET default)
  target_link_libraries(standin_${folder} PRIVATE nvidia_headers Threads::Threads ${CMAKE_DL_LIBS})
  target_link_options(standin_${folder} PRIVATE LINKER:-Bsymbolic)
endfunction()

standin(cuda cuda 1 cuda_calls.c cuda_capture.c cuda_devices.c cuda_entries.c cuda_graphs.c cuda_memory.c cuda_modules.c
        cuda_replay.c cuda_streams.c cuda_work.c cuda_writes.c)
set(cupti_sources cupti_activity.c cupti_buffers.c cupti_callbacks.c cupti_engines.c cupti_metrics.c)
standin(cupti cupti 13 ${cupti_sources})
standin(cupti_later cupti 13 ${cupti_sources} cupti_later.c)
standin(nvml nvidia-ml 1 nvml.c nvml_monitor.c)

foreach(target standin_cupti standin_cupti_later)
  target_link_libraries(${target} PRIVATE standin_cuda callback_names)
  target_link_options(${target} PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/cupti.map)
endforeach()
