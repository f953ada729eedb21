bawn_module(guest bawn_tunnel bawn_sandbox)
add_subdirectory(preload)

# bawn-init runs in images that have no C library. It is linked from the archives themselves, since
# the modules' targets would bring the shared jansson with them.
find_library(jansson_archive libjansson.a HINTS ${jansson_LIBDIR})
if(jansson_archive AND NOT BAWN_SANITIZE)
  set(archives guest tunnel sandbox guard stage settings judge limits net report policy base)
  list(TRANSFORM archives PREPEND bawn_ OUTPUT_VARIABLE targets)
  list(TRANSFORM targets REPLACE ".+" "$<TARGET_FILE:\\0>" OUTPUT_VARIABLE archives)
  bawn_program(bawn-init libexec/bawn -Wl,--start-group ${archives} -Wl,--end-group
               ${jansson_archive} Threads::Threads)
  target_include_directories(bawn-init PRIVATE ${PROJECT_SOURCE_DIR}/src ${jansson_INCLUDE_DIRS})
  set_property(TARGET bawn-init PROPERTY POSITION_INDEPENDENT_CODE) # its -pie would win
  target_compile_options(bawn-init PRIVATE -fPIE)
  target_link_options(bawn-init PRIVATE -static-pie)
  add_dependencies(bawn-init ${targets})
  set_target_properties(bawn-init PROPERTIES LINK_DEPENDS "${archives}")
else()
  message(STATUS "bawn-init is linked dynamically, so --image needs the host's libraries in it")
  bawn_program(bawn-init libexec/bawn bawn_guest)
endif()
