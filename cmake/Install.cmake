# What `make install` and pip install. All paths in it are relative, so the prefix can be moved.
# In a wheel the prefix is the Python package itself. docs/install.md shows both layouts.
include(CMakePackageConfigHelpers)

set(generated ${PROJECT_BINARY_DIR}/package)
set(cmake_folder ${CMAKE_INSTALL_LIBDIR}/cmake/warptape)
file(RELATIVE_PATH libraries_to_headers ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})

install(TARGETS warptape warptape_preload)
install(DIRECTORY include/warptape TYPE INCLUDE)
add_custom_target(installed)
add_dependencies(installed warptape warptape_preload)

# A library to link: as warptape::ALIAS with CMake, and by its own name with pkg-config.
# warptape_publish(TARGET ALIAS DESCRIPTION [REQUIRES target...] [INCLUDES folder under include/])
function(warptape_publish target alias description)
  cmake_parse_arguments(PARSE_ARGV 3 arg "" INCLUDES REQUIRES)
  if(NOT TARGET ${target})
    return()
  endif()
  set_target_properties(${target} PROPERTIES EXPORT_NAME ${alias})
  set(requires)
  foreach(other ${arg_REQUIRES})
    get_target_property(name ${other} OUTPUT_NAME)
    string(APPEND requires " ${name}")
    set_target_properties(${target} PROPERTIES INSTALL_RPATH $ORIGIN)
    target_link_libraries(${target} INTERFACE ${other})
  endforeach()
  set(includes ${CMAKE_INSTALL_INCLUDEDIR})
  set(flags "-I\${includedir}")
  if(arg_INCLUDES)
    list(APPEND includes ${CMAKE_INSTALL_INCLUDEDIR}/${arg_INCLUDES})
    string(APPEND flags " -I\${includedir}/${arg_INCLUDES}")
  endif()
  install(TARGETS ${target} EXPORT warptape INCLUDES DESTINATION ${includes})
  add_dependencies(installed ${target})

  get_target_property(name ${target} OUTPUT_NAME)
  configure_file(cmake/library.pc.in ${generated}/${name}.pc @ONLY)
  install(FILES ${generated}/${name}.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endfunction()

warptape_publish(warptape_library warptape "Records GPU programs: scopes, marks, counters and trace windows")
warptape_publish(warptape_read read "Reads warptape's recordings")
warptape_publish(warptape_gpufl gpufl "gpufl's API on top of warptape" REQUIRES warptape_library warptape_read
                 INCLUDES warptape/compat)

install(EXPORT warptape NAMESPACE warptape:: FILE warptape-targets.cmake DESTINATION ${cmake_folder})
# Later releases only add to the API.
write_basic_package_version_file(${generated}/warptape-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES cmake/warptape-config.cmake ${generated}/warptape-config-version.cmake DESTINATION ${cmake_folder})

if(TARGET warptape_python)
  add_dependencies(installed warptape_python)
endif()

if(WARPTAPE_LICENSES)
  install(DIRECTORY ${WARPTAPE_LICENSES}/ DESTINATION ${SKBUILD_METADATA_DIR}/licenses/third-party)
  # conda-forge has no archive of libevent, so the released wheel carries the shared library, under its SONAME.
  get_filename_component(file ${libevent_LIBRARY} REALPATH)
  string(REGEX MATCH "[^/]+\\.so\\.[0-9]+" soname ${file})
  install(FILES ${file} DESTINATION ${CMAKE_INSTALL_LIBDIR} RENAME ${soname})
  set_target_properties(warptape PROPERTIES INSTALL_RPATH $ORIGIN/../${CMAKE_INSTALL_LIBDIR})
endif()
