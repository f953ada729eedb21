pkg_check_modules(secrets_libraries REQUIRED IMPORTED_TARGET GLOBAL libcrypto>=3.0 libpcre2-8 zlib)
bawn_module(secrets bawn_http bawn_net bawn_settings bawn_report bawn_policy bawn_base
            PkgConfig::secrets_libraries)
