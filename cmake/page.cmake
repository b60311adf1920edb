# Embeds the files of src/report/page in pmp_report. This file is also the script that does it at build time.

# The modules become one script, in this order, without their import lines.
set(common_modules dom format stats data model choice address search)
set(page_modules ${common_modules} frames colours tooltip flame table time_scale lane timeline thread_lanes calls source
                 assembly panel stops profile_sheet profile_view comparison diff_sheet diff_view main)
set(svg_modules ${common_modules} flame_svg)

if(CMAKE_SCRIPT_MODE_FILE)
  set(code "#include \"report/page/markup.h\"\n\nnamespace pmp::embedded {\n\nusing namespace std::string_view_literals;\n")
  function(embed name)
    set(text "")
    foreach(file ${ARGN})
      file(READ ${FOLDER}/${file} content)
      string(REGEX REPLACE "\nimport [^\n]*" "" content "\n${content}")
      string(REPLACE "\nexport " "\n" content "${content}")
      string(APPEND text "${content}")
    endforeach()
    set(code "${code}\nconst std::string_view ${name} = R\"embedded(${text})embedded\"sv;\n" PARENT_SCOPE)
  endfunction()
  list(TRANSFORM page_modules APPEND .js)
  list(TRANSFORM svg_modules APPEND .js)
  embed(kPageBody body.html)
  embed(kPageStyle page.css)
  embed(kPageScript ${page_modules})
  embed(kSvgStyle flame_svg.css)
  embed(kSvgScript ${svg_modules})
  file(WRITE ${OUTPUT} "${code}\n}  // namespace pmp::embedded\n")
  return()
endif()

set(page_folder ${PROJECT_SOURCE_DIR}/src/report/page)
set(page_source ${PROJECT_BINARY_DIR}/embedded_page.cpp)
file(GLOB page_files CONFIGURE_DEPENDS ${page_folder}/*.js ${page_folder}/*.css ${page_folder}/*.html)
add_custom_command(OUTPUT ${page_source} DEPENDS ${page_files} ${CMAKE_CURRENT_LIST_FILE}
                   COMMAND ${CMAKE_COMMAND} -DFOLDER=${page_folder} -DOUTPUT=${page_source} -P ${CMAKE_CURRENT_LIST_FILE})
# The linter reads the source before anything is built.
if(NOT EXISTS ${page_source})
  execute_process(COMMAND ${CMAKE_COMMAND} -DFOLDER=${page_folder} -DOUTPUT=${page_source} -P ${CMAKE_CURRENT_LIST_FILE})
endif()
target_sources(pmp_report PRIVATE ${page_source})
