# The guest has no libraries yet when this runs, and a static program cannot have the sanitizers.
bawn_program(bawn-vm-init libexec/bawn)
target_sources(bawn-vm-init PRIVATE root.c step.c)
target_include_directories(bawn-vm-init PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_compile_options(bawn-vm-init PRIVATE -fno-sanitize=all)
target_link_options(bawn-vm-init PRIVATE -static -fno-sanitize=all -s)
set_target_properties(bawn-vm-init PROPERTIES POSITION_INDEPENDENT_CODE OFF)
