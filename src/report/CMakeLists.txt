bawn_module(report bawn_policy Threads::Threads)
