file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(wt_monitor STATIC ${sources} $<TARGET_OBJECTS:wt_gpufl_options>)
target_link_libraries(wt_monitor PUBLIC wt_writer wt_view wt_formats wt_fleet)
target_link_libraries(warptape PRIVATE wt_monitor)
