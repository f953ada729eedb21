pkg_check_modules(jansson REQUIRED IMPORTED_TARGET GLOBAL jansson>=2.13)
bawn_module(base PkgConfig::jansson)
