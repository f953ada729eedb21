bawn_module(verify bawn_findings bawn_firewall bawn_run)

# The probe runs in images that have no libraries. No sanitizer can be linked statically.
bawn_program(bawn-probe libexec/bawn)
target_include_directories(bawn-probe PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_compile_options(bawn-probe PRIVATE -fPIE -fno-sanitize=all)
# CMake's own -pie would ask for a loader again.
set_property(TARGET bawn-probe PROPERTY POSITION_INDEPENDENT_CODE)
target_link_options(bawn-probe PRIVATE -static-pie -fno-sanitize=all)
