# The Python package. PYTHONPATH=BUILD/python imports it: links to its sources stand beside its extension modules.
if(NOT WARPTAPE_PYTHON OR WARPTAPE_SANITIZE)
  return()
endif()
find_package(Python 3.10 COMPONENTS Interpreter Development.Module)
if(NOT Python_FOUND)
  message(WARNING "The Python package is left out: it needs Python 3.10 or later, and its headers (python3-dev)")
  return()
endif()

set(package ${CMAKE_CURRENT_BINARY_DIR}/warptape)
file(GLOB_RECURSE files CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/warptape warptape/*.py warptape/*.pyi
     warptape/py.typed)
foreach(name ${files})
  get_filename_component(folder ${package}/${name} DIRECTORY)
  file(MAKE_DIRECTORY ${folder})
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/warptape/${name} ${package}/${name} SYMBOLIC)
endforeach()

# warptape._NAME, from the folder src/python/NAME and the libraries that follow. Each keeps to the stable ABI.
add_custom_target(warptape_python)
function(warptape_extension name)
  file(GLOB sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/src/python/${name}/*.c)
  if(NOT sources)
    return()
  endif()
  add_library(python_${name} MODULE ${sources})
  set_target_properties(python_${name} PROPERTIES PREFIX _ OUTPUT_NAME ${name} SUFFIX .abi3.so
                                                  LIBRARY_OUTPUT_DIRECTORY ${package})
  target_compile_definitions(python_${name} PRIVATE Py_LIMITED_API=0x030A0000 PY_SSIZE_T_CLEAN)
  target_link_libraries(python_${name} PRIVATE Python::Module ${ARGN})
  target_link_options(python_${name} PRIVATE LINKER:--exclude-libs,ALL,--as-needed,-z,now)
  add_dependencies(warptape_python python_${name})
endfunction()

warptape_extension(recording warptape_library wt_host)
warptape_extension(origins warptape_library wt_host)
warptape_extension(reading warptape_read)
