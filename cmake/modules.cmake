# The build tree has the layout of an installation (bin/, libexec/bawn/, share/bawn/), because
# bawn finds its own parts relative to its executable.

# bawn_archive(NAME [LIBRARY...]): the static library bawn_NAME, from the C files beneath this
# directory. A program takes from it only what it calls.
function(bawn_archive name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
  list(FILTER sources EXCLUDE REGEX "(main|_gen)\\.c$|/(parsers|preload|vm_init)/[^/]*$")
  add_library(bawn_${name} STATIC ${sources})
  target_include_directories(bawn_${name} PUBLIC ${PROJECT_SOURCE_DIR}/src ${jansson_INCLUDE_DIRS}
                                          PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
  target_link_libraries(bawn_${name} PUBLIC ${ARGN})
endfunction()

# bawn_generate(ARCHIVE SOURCE OUTPUT [INPUT]): builds the program SOURCE, and runs it to make a
# file that the archive includes.
function(bawn_generate archive source output)
  get_filename_component(generator ${source} NAME_WE)
  add_executable(${generator} ${source})
  target_include_directories(${generator} PRIVATE ${PROJECT_SOURCE_DIR}/src)
  add_custom_command(OUTPUT ${output} COMMAND ${generator} ${ARGN} ${output}
                     DEPENDS ${generator} ${ARGN})
  target_sources(bawn_${archive} PRIVATE ${output})
endfunction()

# bawn_program(NAME DIRECTORY MAIN [LIBRARY...]): an executable, built and installed in DIRECTORY
# (bin or libexec/bawn).
function(bawn_program name directory main)
  add_executable(${name} ${main})
  if(BAWN_SANITIZE)
    target_sources(${name} PRIVATE ${PROJECT_SOURCE_DIR}/cmake/sanitizer_options.c)
  endif()
  target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR}/src)
  target_link_libraries(${name} PRIVATE ${ARGN})
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY
                                           ${PROJECT_BINARY_DIR}/${directory})
  install(TARGETS ${name} DESTINATION ${directory})
endfunction()

# bawn_link_statically(NAME): for a program that must start fast, or where there is no C library.
function(bawn_link_statically name)
  set_property(TARGET ${name} PROPERTY POSITION_INDEPENDENT_CODE) # CMake's -pie would win
  target_compile_options(${name} PRIVATE -fPIE)
  target_link_options(${name} PRIVATE -static-pie)
endfunction()

# bawn_plugin(NAME FILE SOURCE...): a library in libexec/bawn that is loaded by its path.
function(bawn_plugin name file)
  add_library(${name} MODULE ${ARGN})
  target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR}/src)
  set_target_properties(${name} PROPERTIES PREFIX "" OUTPUT_NAME ${file}
                        LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/libexec/bawn)
  install(TARGETS ${name} DESTINATION libexec/bawn)
endfunction()
