bawn_module(proxy bawn_sandbox bawn_report bawn_policy bawn_base)
