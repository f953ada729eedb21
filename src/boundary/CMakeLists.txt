bawn_module(boundary bawn_sandbox)
