# MODULE/fuzz_NAME.c defines LLVMFuzzerTestOneInput and links the module of that name. With
# BAWN_FUZZ, libFuzzer drives it; otherwise replay.c does, once for each of MODULE/seeds/NAME/*.
if(NOT BAWN_FUZZ)
  add_library(fuzz_replay STATIC replay.c)
endif()

file(GLOB fuzzers CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} */fuzz_*.c)
foreach(source IN LISTS fuzzers)
  string(REGEX MATCH "^([^/]+)/fuzz_(.*)\\.c$" matched ${source})
  set(name fuzz_${CMAKE_MATCH_1}_${CMAKE_MATCH_2})
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE bawn_${CMAKE_MATCH_1})
  target_compile_options(${name} PRIVATE -include ${CMAKE_CURRENT_SOURCE_DIR}/fuzzer.h -UNDEBUG)
  target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR}/tests)
  if(BAWN_FUZZ)
    target_link_options(${name} PRIVATE -fsanitize=fuzzer)
  else()
    target_link_libraries(${name} PRIVATE fuzz_replay)
    add_test(NAME ${name}
             COMMAND ${name} ${CMAKE_CURRENT_SOURCE_DIR}/${CMAKE_MATCH_1}/seeds/${CMAKE_MATCH_2})
  endif()
endforeach()
