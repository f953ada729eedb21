bawn_module(live bawn_run)
