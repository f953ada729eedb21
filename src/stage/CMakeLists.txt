bawn_module(stage bawn_base bawn_policy bawn_settings bawn_judge)
