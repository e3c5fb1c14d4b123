# For find_package(warptape). Defines warptape::warptape, warptape::read and warptape::gpufl.
include("${CMAKE_CURRENT_LIST_DIR}/warptape-targets.cmake")

# So that a project which was written for gpufl changes only its find_package.
if(NOT TARGET gpufl::gpufl)
  add_library(gpufl::gpufl INTERFACE IMPORTED)
  set_target_properties(gpufl::gpufl PROPERTIES INTERFACE_LINK_LIBRARIES warptape::gpufl)
endif()

foreach(_warptape_component ${warptape_FIND_COMPONENTS})
  if(TARGET warptape::${_warptape_component})
    set(warptape_${_warptape_component}_FOUND TRUE)
  elseif(warptape_FIND_REQUIRED_${_warptape_component})
    set(warptape_FOUND FALSE)
    set(warptape_NOT_FOUND_MESSAGE "it has no component '${_warptape_component}': choose warptape, read or gpufl")
  endif()
endforeach()
