pkg_check_modules(jansson REQUIRED IMPORTED_TARGET GLOBAL jansson)
bawn_module(base PkgConfig::jansson)
