set(web ${PROJECT_SOURCE_DIR}/web)
file(GLOB assets CONFIGURE_DEPENDS ${web}/*)
add_custom_command(OUTPUT assets.c DEPENDS ${assets} embed.cmake
                   COMMAND ${CMAKE_COMMAND} -DFOLDER=${web} -DOUTPUT=assets.c -P ${CMAKE_CURRENT_SOURCE_DIR}/embed.cmake)

file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(wt_view STATIC ${sources} ${CMAKE_CURRENT_BINARY_DIR}/assets.c)
target_link_libraries(wt_view PUBLIC wt_render wt_config PRIVATE libevent)
target_link_libraries(warptape PRIVATE wt_view)
