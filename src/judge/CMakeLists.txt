bawn_module(judge bawn_report bawn_settings Threads::Threads)
