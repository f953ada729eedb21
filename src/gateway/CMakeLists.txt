pkg_check_modules(libevent REQUIRED IMPORTED_TARGET GLOBAL libevent_core>=2.1)
pkg_check_modules(libssl REQUIRED IMPORTED_TARGET GLOBAL libssl>=3.0 libcrypto>=3.0)
pkg_check_modules(libnghttp2 REQUIRED IMPORTED_TARGET GLOBAL libnghttp2)
bawn_module(gateway bawn_secrets bawn_net bawn_http bawn_report bawn_policy bawn_base PkgConfig::libevent
            PkgConfig::libssl PkgConfig::libnghttp2 Threads::Threads)
# Distributions add this to older versions, so the version does not tell.
include(CheckLibraryExists)
check_library_exists("${libnghttp2_LINK_LIBRARIES}" nghttp2_option_set_stream_reset_rate_limit ""
                     HAVE_RESET_RATE_LIMIT)
if(HAVE_RESET_RATE_LIMIT)
  set_property(SOURCE h2_peer.c PROPERTY COMPILE_DEFINITIONS HAVE_RESET_RATE_LIMIT)
endif()
bawn_program(bawn-gateway libexec/bawn bawn_gateway)
