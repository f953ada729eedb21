bawn_module(settings bawn_policy)
