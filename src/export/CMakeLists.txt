# Part of both the command and libwarptape-read.so, each of which has the objects of reading/ too.
file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(wt_export OBJECT ${sources})
target_link_libraries(wt_export PUBLIC wt_formats wt_config)
target_link_libraries(warptape PRIVATE wt_export wt_reading)
target_link_libraries(warptape_read PRIVATE wt_export)

set(WARPTAPE_SQLITE "" CACHE FILEPATH "An SQLite library to install along, for machines that have none")
if(WARPTAPE_SQLITE)
  get_filename_component(library ${WARPTAPE_SQLITE} REALPATH)
  install(FILES ${library} DESTINATION lib/warptape RENAME libsqlite3.so.0)
endif()
