# The client and the data directory stand apart, for those who need no server.
add_library(wt_client STATIC client.c)
target_link_libraries(wt_client PUBLIC wt_base PRIVATE curl_headers)
add_library(wt_stored STATIC store.c)
target_link_libraries(wt_stored PUBLIC wt_tape)

file(GLOB sources CONFIGURE_DEPENDS *.c)
list(FILTER sources EXCLUDE REGEX "/(client|store)\\.c$")
add_library(wt_fleet STATIC ${sources})
target_link_libraries(wt_fleet PUBLIC wt_client wt_stored wt_view wt_formats wt_writer PRIVATE libevent)
target_link_libraries(warptape PRIVATE wt_fleet)
