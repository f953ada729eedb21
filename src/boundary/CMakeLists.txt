bawn_module(boundary bawn_sandbox bawn_tunnel bawn_vm)

configure_file(seccomp.json ${PROJECT_BINARY_DIR}/share/bawn/seccomp.json COPYONLY)
install(FILES seccomp.json DESTINATION share/bawn)
