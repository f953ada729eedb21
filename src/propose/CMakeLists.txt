bawn_module(propose bawn_check)
