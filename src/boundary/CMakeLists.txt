bawn_module(boundary bawn_sandbox bawn_tunnel bawn_vm)
