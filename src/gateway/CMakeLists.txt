pkg_check_modules(gateway_libraries REQUIRED IMPORTED_TARGET GLOBAL libevent_core>=2.1 libssl>=3.0
                  libcrypto>=3.0 libpcre2-8 zlib)
pkg_check_modules(libnghttp2 REQUIRED IMPORTED_TARGET GLOBAL libnghttp2)
bawn_archive(gateway bawn_lib PkgConfig::gateway_libraries PkgConfig::libnghttp2 PkgConfig::jansson
             ${CMAKE_DL_LIBS})
# Distributions add this to older versions, so the version does not tell.
include(CheckLibraryExists)
check_library_exists("${libnghttp2_LINK_LIBRARIES}" nghttp2_option_set_stream_reset_rate_limit ""
                     HAVE_RESET_RATE_LIMIT)
if(HAVE_RESET_RATE_LIMIT)
  set_property(SOURCE inspect/h2_peer.c PROPERTY COMPILE_DEFINITIONS HAVE_RESET_RATE_LIMIT)
endif()
bawn_program(bawn-gateway libexec/bawn main.c bawn_gateway)
bawn_program(bawn-signer libexec/bawn signer/main.c bawn_gateway)
