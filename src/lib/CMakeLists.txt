pkg_check_modules(jansson REQUIRED IMPORTED_TARGET GLOBAL jansson>=2.13)
pkg_check_modules(libseccomp REQUIRED IMPORTED_TARGET libseccomp>=2.5)
# Each program links jansson itself, since some need its archive.
find_library(md_library NAMES libmd.a md REQUIRED)
bawn_archive(lib Threads::Threads ${md_library})

# These tables are compiled now, so that a start only loads them.
bawn_generate(lib confine/filter_gen.c filters.inc)
target_link_libraries(filter_gen PRIVATE PkgConfig::libseccomp)
bawn_generate(lib policy/protected_gen.c protected_names.inc
              ${PROJECT_SOURCE_DIR}/data/protected.json)
target_link_libraries(protected_gen PRIVATE PkgConfig::jansson)

enable_language(CXX)
find_path(TOMLPLUSPLUS_INCLUDE_DIR toml++/toml.h REQUIRED)
pkg_check_modules(parsers REQUIRED IMPORTED_TARGET expat libutf8proc yaml-0.1)
file(GLOB parser_sources CONFIGURE_DEPENDS documents/parsers/*.c documents/parsers/*.cpp)
if(BAWN_STATIC)
  add_library(bawn-parsers STATIC ${parser_sources})
else()
  bawn_plugin(bawn-parsers bawn-parsers ${parser_sources})
endif()
target_link_libraries(bawn-parsers PRIVATE bawn_lib PkgConfig::parsers PkgConfig::jansson)
target_link_options(bawn-parsers PRIVATE LINKER:--exclude-libs,ALL)
target_include_directories(bawn-parsers SYSTEM PRIVATE ${TOMLPLUSPLUS_INCLUDE_DIR})
set_target_properties(bawn-parsers PROPERTIES CXX_STANDARD 17 CXX_VISIBILITY_PRESET hidden)
