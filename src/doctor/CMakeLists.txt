bawn_module(doctor bawn_findings bawn_boundary)
