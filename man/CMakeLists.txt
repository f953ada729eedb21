find_program(SCDOC scdoc)
if(NOT SCDOC)
  message(STATUS "No scdoc, so no manual pages")
  return()
endif()

# NAME.SECTION.scd becomes share/man/manSECTION/NAME.SECTION.
file(GLOB sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.scd)
foreach(source IN LISTS sources)
  string(REGEX MATCH "^(.*\\.([0-9]))\\.scd$" matched ${source})
  set(directory share/man/man${CMAKE_MATCH_2})
  set(page ${PROJECT_BINARY_DIR}/${directory}/${CMAKE_MATCH_1})
  file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/${directory})
  add_custom_command(
    OUTPUT ${page}
    COMMAND ${SCDOC} < ${CMAKE_CURRENT_SOURCE_DIR}/${source} > ${page}
    DEPENDS ${source}
    VERBATIM)
  install(FILES ${page} DESTINATION ${directory})
  list(APPEND pages ${page})
endforeach()
add_custom_target(manuals ALL DEPENDS ${pages})
