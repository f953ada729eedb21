bawn_module(net bawn_report Threads::Threads)
