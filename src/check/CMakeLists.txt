bawn_module(check bawn_findings bawn_stage)
