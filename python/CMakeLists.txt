# The Python package. PYTHONPATH=BUILD/python imports it: links to its sources stand beside its extension modules.
if(NOT WARPTAPE_PYTHON OR WARPTAPE_SANITIZE)
  return()
endif()
find_package(Python 3.10 COMPONENTS Interpreter Development.Module)
if(NOT Python_FOUND AND SKBUILD)
  message(FATAL_ERROR "Python's headers are missing: install python3-dev (Debian, Ubuntu) or python3-devel (Fedora, RHEL)")
elseif(NOT Python_FOUND)
  message(WARNING "The Python package is left out: it needs Python 3.10 or later, and its headers (python3-dev)")
  return()
endif()

# Where it is installed, and the way from there to the libraries.
if(SKBUILD)
  set(destination .)
  set(beside ${SKBUILD_PLATLIB_DIR})
  set(run_path $ORIGIN/${CMAKE_INSTALL_LIBDIR})
else()
  set(beside ${CMAKE_INSTALL_LIBDIR}/warptape/python)
  set(destination ${beside}/warptape)
  set(run_path $ORIGIN/../../..)
endif()

set(package ${CMAKE_CURRENT_BINARY_DIR}/warptape)
file(GLOB_RECURSE files CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/warptape warptape/*.py warptape/*.pyi
     warptape/py.typed)
foreach(name ${files})
  get_filename_component(folder ${name} DIRECTORY)
  file(MAKE_DIRECTORY ${package}/${folder})
  install(FILES warptape/${name} DESTINATION ${destination}/${folder})
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/warptape/${name} ${package}/${name} SYMBOLIC)
endforeach()

# pytest loads its plugin in every run, so that stands beside the package, which it would otherwise load too.
file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/pytest_warptape.py ${CMAKE_CURRENT_BINARY_DIR}/pytest_warptape.py SYMBOLIC)
install(FILES pytest_warptape.py DESTINATION ${beside})

# warptape._NAME, from the folder src/python/NAME and the libraries that follow. Each keeps to the stable ABI.
add_custom_target(warptape_python)
function(warptape_extension name)
  file(GLOB sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/src/python/${name}/*.c)
  if(NOT sources)
    return()
  endif()
  add_library(python_${name} MODULE ${sources})
  set_target_properties(python_${name} PROPERTIES PREFIX _ OUTPUT_NAME ${name} SUFFIX .abi3.so
                                                  LIBRARY_OUTPUT_DIRECTORY ${package} INSTALL_RPATH ${run_path})
  target_compile_definitions(python_${name} PRIVATE Py_LIMITED_API=0x030A0000 PY_SSIZE_T_CLEAN)
  # A scope is a few calls across files and into the interpreter, and little else.
  target_compile_options(python_${name} PRIVATE $<$<C_COMPILER_ID:GNU>:-flto> -fno-plt)
  target_link_options(python_${name} PRIVATE "$<$<C_COMPILER_ID:GNU>:-flto;-flto-partition=one>")
  target_link_libraries(python_${name} PRIVATE Python::Module ${ARGN})
  target_link_options(python_${name} PRIVATE LINKER:--exclude-libs,ALL,--as-needed,-z,now)
  add_dependencies(warptape_python python_${name})
  install(TARGETS python_${name} DESTINATION ${destination})
endfunction()

warptape_extension(recording warptape_library wt_config)
warptape_extension(origins warptape_library wt_host)
target_sources(python_origins PRIVATE ${PROJECT_SOURCE_DIR}/src/recorder/interpose.c)
warptape_extension(reading warptape_read)

add_executable(python_command ${PROJECT_SOURCE_DIR}/src/python/command.c)
if(SKBUILD)
  set_target_properties(python_command PROPERTIES OUTPUT_NAME warptape RUNTIME_OUTPUT_DIRECTORY scripts)
  add_dependencies(warptape_python python_command)
  install(TARGETS python_command DESTINATION ${SKBUILD_SCRIPTS_DIR})
endif()
