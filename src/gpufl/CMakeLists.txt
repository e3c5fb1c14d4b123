# It enters the job, as libwarptape.so does.
set(exports ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
file(GLOB sources CONFIGURE_DEPENDS *.c)
# The monitor has a session too, but no recorder.
add_library(wt_gpufl_options OBJECT announce.c options.c remote.c)
list(FILTER sources EXCLUDE REGEX "/(announce|options|remote)\\.c$")
add_library(warptape_gpufl SHARED ${sources} $<TARGET_OBJECTS:wt_gpufl_options>)
set_target_properties(warptape_gpufl PROPERTIES OUTPUT_NAME warptape-gpufl LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}
                                                LINK_DEPENDS ${exports})
target_link_libraries(warptape_gpufl PRIVATE wt_json wt_config warptape_library)
target_link_options(warptape_gpufl PRIVATE LINKER:--version-script=${exports},--as-needed,-z,nodelete,-z,defs)
target_include_directories(warptape_gpufl INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include/warptape/compat>)
add_dependencies(warptape_gpufl warptape)

# What reads sessions stays out of that library.
file(GLOB reading_sources CONFIGURE_DEPENDS reading/*.c)
target_sources(warptape_read PRIVATE ${reading_sources})
