# The build tree has the layout of an installation (bin/, libexec/bawn/, share/bawn/), because
# bawn finds its own parts relative to its executable.

# bawn_module(NAME [LIBRARY...]): the static library bawn_NAME, from this directory's C files
# except main.c and the build-time generators *_gen.c.
function(bawn_module name)
  file(GLOB sources CONFIGURE_DEPENDS *.c)
  list(FILTER sources EXCLUDE REGEX "(/main|_gen)\\.c$")
  add_library(bawn_${name} STATIC ${sources})
  target_include_directories(bawn_${name} PUBLIC ${PROJECT_SOURCE_DIR}/src)
  target_link_libraries(bawn_${name} PUBLIC ${ARGN})
endfunction()

# bawn_program(NAME DIRECTORY [LIBRARY...]): an executable from this directory's main.c, built
# and installed in DIRECTORY (bin or libexec/bawn).
function(bawn_program name directory)
  add_executable(${name} main.c)
  target_link_libraries(${name} PRIVATE ${ARGN})
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY
                                           ${PROJECT_BINARY_DIR}/${directory})
  install(TARGETS ${name} DESTINATION ${directory})
endfunction()
