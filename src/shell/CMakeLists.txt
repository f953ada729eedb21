bawn_module(shell bawn_settings)
