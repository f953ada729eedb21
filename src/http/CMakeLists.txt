bawn_module(http bawn_base)
