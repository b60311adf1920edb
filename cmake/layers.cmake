# The layers of src/. Each is one library, and the build fails if it includes a header of a layer that it does not use.
# This file is also the script that checks that at build time.

if(CMAKE_SCRIPT_MODE_FILE)
  cmake_policy(VERSION 3.21)
  include(${LAYERS})
  foreach(layer ${layers})
    foreach(file ${files_of_${layer}})
      set(layer_of_${file} ${layer})
    endforeach()
  endforeach()
  foreach(layer ${layers})
    foreach(file ${files_of_${layer}})
      file(STRINGS ${SOURCES}/${file} includes REGEX "^#include \"")
      list(TRANSFORM includes REPLACE "^#include \"([^\"]*)\".*" "\\1")
      foreach(header ${includes})
        if(DEFINED layer_of_${header} AND NOT layer_of_${header} IN_LIST reach_of_${layer})
          message(SEND_ERROR "src/${file} includes ${header}, but ${layer} does not use ${layer_of_${header}}")
        endif()
      endforeach()
    endforeach()
  endforeach()
  return()
endif()

set(pmp_layers "")
set(pmp_layer_files "")
set(pmp_layer_script "")

# pmp_layer(NAME [FLAT] [FILES pattern...] USES layer-or-library...)
#
# Makes the library pmp_NAME, with _ for each /, from all that is under src/NAME. With FLAT, its subdirectories are left
# out. With FILES, it is made from what matches those patterns in src/.
function(pmp_layer name)
  cmake_parse_arguments(PARSE_ARGV 1 layer FLAT "" "FILES;USES")
  if(layer_FILES)
    list(TRANSFORM layer_FILES PREPEND ${PMP_SOURCES}/)
    file(GLOB files RELATIVE ${PMP_SOURCES} CONFIGURE_DEPENDS ${layer_FILES})
  elseif(layer_FLAT)
    file(GLOB files RELATIVE ${PMP_SOURCES} CONFIGURE_DEPENDS ${PMP_SOURCES}/${name}/*)
  else()
    file(GLOB_RECURSE files RELATIVE ${PMP_SOURCES} CONFIGURE_DEPENDS ${PMP_SOURCES}/${name}/*)
  endif()
  list(FILTER files INCLUDE REGEX "\\.(cpp|h)$")
  # A file belongs to the first layer that takes it.
  list(REMOVE_ITEM files "" ${pmp_layer_files})
  list(TRANSFORM files PREPEND ${PMP_SOURCES}/ OUTPUT_VARIABLE paths)

  string(REPLACE "/" "_" library pmp_${name})
  add_library(${library} STATIC ${paths})
  target_include_directories(${library} PUBLIC ${PMP_SOURCES})
  pmp_use_standard_headers(${library})
  set(reach ${name})
  foreach(used ${layer_USES})
    if(used IN_LIST pmp_layers)
      list(APPEND reach ${pmp_reach_of_${used}})
      string(REPLACE "/" "_" used pmp_${used})
    endif()
    target_link_libraries(${library} PUBLIC ${used})
  endforeach()
  list(REMOVE_DUPLICATES reach)

  set(pmp_reach_of_${name} ${reach} PARENT_SCOPE)
  set(pmp_layers ${pmp_layers} ${name} PARENT_SCOPE)
  set(pmp_layer_files ${pmp_layer_files} ${files} PARENT_SCOPE)
  string(APPEND pmp_layer_script "set(files_of_${name} ${files})\nset(reach_of_${name} ${reach})\n")
  set(pmp_layer_script "${pmp_layer_script}" PARENT_SCOPE)
endfunction()

# Adds the check, once all layers are declared.
function(pmp_check_layers)
  set(list ${PROJECT_BINARY_DIR}/layers.cmake)
  file(CONFIGURE OUTPUT ${list} CONTENT "set(layers ${pmp_layers})\n${pmp_layer_script}")
  list(TRANSFORM pmp_layer_files PREPEND ${PMP_SOURCES}/)
  add_custom_command(
    OUTPUT layers.checked DEPENDS ${list} ${pmp_layer_files} COMMENT "Checking the layers"
    COMMAND ${CMAKE_COMMAND} -DLAYERS=${list} -DSOURCES=${PMP_SOURCES} -P ${CMAKE_CURRENT_FUNCTION_LIST_FILE}
    COMMAND ${CMAKE_COMMAND} -E touch layers.checked)
  add_custom_target(check_layers ALL DEPENDS layers.checked)
endfunction()

get_filename_component(PMP_SOURCES ${CMAKE_CURRENT_LIST_DIR}/../src ABSOLUTE)
