bawn_module(judge bawn_report Threads::Threads)
