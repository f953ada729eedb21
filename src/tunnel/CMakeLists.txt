bawn_module(tunnel bawn_sandbox)
