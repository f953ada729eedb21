bawn_module(vm bawn_sandbox)
add_subdirectory(init)
