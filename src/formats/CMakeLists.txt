file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(wt_formats STATIC ${sources})
target_link_libraries(wt_formats PUBLIC wt_analysis yajl zlib)
