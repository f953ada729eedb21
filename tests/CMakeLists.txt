pkg_check_modules(cmocka REQUIRED IMPORTED_TARGET cmocka)

# unit/FOLDER/MODULE/test_NAME.c is a cmocka program that links src/FOLDER.
file(GLOB unit_tests CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} unit/*/*/test_*.c)
foreach(source IN LISTS unit_tests)
  string(REGEX MATCH "^unit/([^/]+)/([^/]+)/test_(.*)\\.c$" matched ${source})
  set(name unit_${CMAKE_MATCH_2}_${CMAKE_MATCH_3})
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE bawn_${CMAKE_MATCH_1} bawn_lib PkgConfig::jansson
                                        PkgConfig::cmocka)
  target_include_directories(${name} PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
  add_test(NAME ${name} COMMAND ${name})
endforeach()

# probes/NAME.c is a small program that end-to-end tests run inside the sandbox.
file(GLOB probes CONFIGURE_DEPENDS probes/*.c)
foreach(source IN LISTS probes)
  get_filename_component(name ${source} NAME_WE)
  add_executable(probe_${name} ${source})
  target_link_libraries(probe_${name} PRIVATE bawn_lib PkgConfig::jansson)
  set_target_properties(probe_${name} PROPERTIES OUTPUT_NAME ${name}
                        RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/probes)
endforeach()

add_subdirectory(fuzz)
add_subdirectory(clients)
