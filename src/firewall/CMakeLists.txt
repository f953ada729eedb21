bawn_module(firewall bawn_proxy bawn_net)
