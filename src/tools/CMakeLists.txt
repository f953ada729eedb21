file(GLOB kind_files CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/export export/kind_*.c)
list(TRANSFORM kind_files REPLACE "^kind_(.*)\\.c$" "KIND(\\1)\n")
string(JOIN "" kind_table ${kind_files})
file(CONFIGURE OUTPUT kinds.def CONTENT "${kind_table}")

# The firewall answers a container's lookups with the sandbox's resolver.
bawn_archive(tools bawn_host bawn_inside)

# The probe runs in images that have no libraries.
bawn_program(bawn-probe libexec/bawn verify/probe_main.c)
bawn_link_statically(bawn-probe)
target_compile_options(bawn-probe PRIVATE -fno-sanitize=all)
target_link_options(bawn-probe PRIVATE -fno-sanitize=all)
