# For find_package(warptape). Defines warptape::warptape, warptape::read and warptape::gpufl.
include("${CMAKE_CURRENT_LIST_DIR}/warptape-targets.cmake")

foreach(_warptape_component ${warptape_FIND_COMPONENTS})
  if(TARGET warptape::${_warptape_component})
    set(warptape_${_warptape_component}_FOUND TRUE)
  elseif(warptape_FIND_REQUIRED_${_warptape_component})
    set(warptape_FOUND FALSE)
    set(warptape_NOT_FOUND_MESSAGE "it has no component '${_warptape_component}': choose warptape, read or gpufl")
  endif()
endforeach()
