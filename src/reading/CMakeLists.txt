# libwarptape-read.so: read.h.
set(exports ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(wt_reading OBJECT ${sources})
target_link_libraries(wt_reading PUBLIC wt_formats wt_render wt_writer)
add_library(warptape_read SHARED)
set_target_properties(warptape_read PROPERTIES OUTPUT_NAME warptape-read LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}
                                               LINK_DEPENDS ${exports})
target_link_libraries(warptape_read PRIVATE wt_reading)
target_link_options(warptape_read PRIVATE LINKER:--version-script=${exports},--as-needed,-z,now,-z,defs)
