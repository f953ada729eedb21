bawn_module(policy bawn_base)
