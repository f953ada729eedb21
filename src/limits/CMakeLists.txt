bawn_module(limits bawn_base bawn_policy)
