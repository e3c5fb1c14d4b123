file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(wt_warehouse STATIC ${sources})
target_link_libraries(wt_warehouse PUBLIC wt_formats wt_stored wt_client)
target_link_libraries(warptape PRIVATE wt_warehouse)
