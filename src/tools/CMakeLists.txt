# The firewall answers a container's lookups with the sandbox's resolver.
bawn_archive(tools bawn_host bawn_inside)

# The probe runs in images that have no libraries.
bawn_program(bawn-probe libexec/bawn verify/probe_main.c)
bawn_link_statically(bawn-probe)
target_include_directories(bawn-probe PRIVATE ${jansson_INCLUDE_DIRS})
target_compile_options(bawn-probe PRIVATE -fno-sanitize=all)
target_link_options(bawn-probe PRIVATE -fno-sanitize=all)
