# warptape/listen.h, which is part of libwarptape.so.

# The names of CUPTI's callbacks, as `[id] = "name",` rows, from the enumerations in NVIDIA's headers.
get_target_property(folders nvidia_headers INTERFACE_INCLUDE_DIRECTORIES)
foreach(domain driver runtime)
  find_file(CUPTI_${domain}_CBID_HEADER cupti_${domain}_cbid.h PATHS ${folders} NO_DEFAULT_PATH REQUIRED)
  file(READ ${CUPTI_${domain}_CBID_HEADER} header)
  string(REGEX MATCHALL "TRACE_CBID_[_a-z][A-Za-z0-9_]* *= *[0-9]+" rows "${header}")
  list(TRANSFORM rows REPLACE "TRACE_CBID_([A-Za-z0-9_]*) *= *([0-9]+)" "[\\2] = \"\\1\",\n")
  string(JOIN "" rows ${rows})
  file(GENERATE OUTPUT ${CMAKE_CURRENT_BINARY_DIR}/${domain}_names.inc CONTENT "${rows}")
endforeach()
add_library(callback_names INTERFACE)
target_include_directories(callback_names SYSTEM INTERFACE ${CMAKE_CURRENT_BINARY_DIR})

file(GLOB sources CONFIGURE_DEPENDS *.c)
target_sources(warptape_library PRIVATE ${sources})
target_link_libraries(warptape_library PRIVATE callback_names)
