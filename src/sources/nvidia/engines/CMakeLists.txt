# The profiling engines, which are part of libwarptape.so.
target_compile_options(nvidia_headers INTERFACE -idirafter${CMAKE_CURRENT_SOURCE_DIR}/shim)
file(GLOB sources CONFIGURE_DEPENDS *.c)
target_sources(warptape_library PRIVATE ${sources})
