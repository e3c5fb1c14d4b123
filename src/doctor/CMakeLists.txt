# `warptape doctor`. It looks for CUPTI with the recorder's own code.
set(nvidia ${PROJECT_SOURCE_DIR}/src/sources/nvidia)
file(GLOB sources CONFIGURE_DEPENDS *.c ${nvidia}/doctor/*.c ${PROJECT_SOURCE_DIR}/src/sources/amd/doctor/*.c)
add_library(wt_doctor STATIC ${sources} ${nvidia}/cupti_library.c)
target_link_libraries(wt_doctor PUBLIC wt_render wt_nvml wt_smi PRIVATE nvidia_headers)
target_link_libraries(warptape PRIVATE wt_doctor)
