bawn_module(check bawn_findings )
