enable_language(CXX)
find_path(TOMLPLUSPLUS_INCLUDE_DIR toml++/toml.h REQUIRED)
pkg_check_modules(parsers REQUIRED IMPORTED_TARGET expat libutf8proc yaml-0.1)

add_library(bawn-parsers MODULE toml.cpp unicode.c xml.c yaml.c)
target_link_libraries(bawn-parsers PRIVATE bawn_base PkgConfig::parsers)
target_link_options(bawn-parsers PRIVATE LINKER:--exclude-libs,ALL)
target_include_directories(bawn-parsers SYSTEM PRIVATE ${TOMLPLUSPLUS_INCLUDE_DIR})
set_target_properties(
  bawn-parsers PROPERTIES PREFIX "" CXX_STANDARD 17 CXX_VISIBILITY_PRESET hidden
                          LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/libexec/bawn)
install(TARGETS bawn-parsers DESTINATION libexec/bawn)
