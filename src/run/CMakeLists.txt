bawn_module(run bawn_boundary)
