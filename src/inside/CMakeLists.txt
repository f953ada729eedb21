bawn_archive(inside bawn_lib)

# No sanitizer can be linked statically.
find_library(jansson_archive libjansson.a HINTS ${jansson_LIBDIR})
if(NOT jansson_archive OR BAWN_SANITIZE)
  message(STATUS "The guard is linked dynamically, so --image needs the host's libraries in it")
  target_compile_definitions(bawn_inside PUBLIC LINKED_DYNAMICALLY)
endif()
foreach(program init guard guest)
  if(jansson_archive AND NOT BAWN_SANITIZE)
    bawn_program(bawn-${program} libexec/bawn ${program}/main.c bawn_inside bawn_lib
                 ${jansson_archive})
    bawn_link_statically(bawn-${program})
  else()
    bawn_program(bawn-${program} libexec/bawn ${program}/main.c bawn_inside bawn_lib
                 PkgConfig::jansson)
  endif()
endforeach()

# A virtual machine has no libraries yet when this runs.
file(GLOB vm_init_sources CONFIGURE_DEPENDS vm_init/*.c)
bawn_program(bawn-vm-init libexec/bawn "${vm_init_sources}")
target_compile_options(bawn-vm-init PRIVATE -fno-sanitize=all)
target_link_options(bawn-vm-init PRIVATE -static -fno-sanitize=all -s)
set_target_properties(bawn-vm-init PROPERTIES POSITION_INDEPENDENT_CODE OFF)

# These are loaded beside any C library, so they link none. AddressSanitizer stops a program if the
# name of its first library does not hold that of its own.
bawn_plugin(bawn-gvisor bawn-guest-stat preload/stat.c preload/rename.c
            ../lib/base/move_directory.c)
bawn_plugin(bawn-retry retry-ahead-of-libasan preload/retry.c preload/checkout.c)
bawn_plugin(bawn-view view-ahead-of-libasan preload/retry.c preload/checkout.c preload/view.c
            preload/view_directory.c preload/view_exec_lists.c preload/view_lookup.c
            preload/view_programs.c preload/view_sockets.c)
foreach(library bawn-gvisor bawn-retry bawn-view)
  target_compile_options(${library} PRIVATE -fno-sanitize=all -fno-stack-protector
                                            -Wp,-U_FORTIFY_SOURCE)
  # Outlined atomics are calls into libgcc.
  if(CMAKE_SYSTEM_PROCESSOR STREQUAL aarch64)
    target_compile_options(${library} PRIVATE -mno-outline-atomics)
  endif()
  target_link_options(${library} PRIVATE -nostdlib -fno-sanitize=all -s LINKER:-z,noseparate-code)
endforeach()
