pkg_check_modules(cmocka REQUIRED IMPORTED_TARGET cmocka)

# unit/MODULE/test_NAME.c is a cmocka program that links the module of that name.
file(GLOB unit_tests CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} unit/*/test_*.c)
foreach(source IN LISTS unit_tests)
  string(REGEX MATCH "^unit/([^/]+)/test_(.*)\\.c$" matched ${source})
  set(name unit_${CMAKE_MATCH_1}_${CMAKE_MATCH_2})
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE bawn_${CMAKE_MATCH_1} PkgConfig::cmocka)
  target_include_directories(${name} PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
  add_test(NAME ${name} COMMAND ${name})
endforeach()
