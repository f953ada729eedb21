bawn_archive(cli bawn_host)
bawn_program(bawn bin main.c bawn_cli)
bawn_program(bawn-tools libexec/bawn tools_main.c bawn_cli bawn_tools)
