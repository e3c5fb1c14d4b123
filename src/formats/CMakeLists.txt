file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(wt_formats STATIC ${sources})
target_link_libraries(wt_formats PUBLIC wt_render wt_json zlib)
target_link_libraries(warptape PRIVATE wt_formats)
