bawn_module(findings bawn_settings)
