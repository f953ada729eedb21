enable_language(CXX)
find_path(TOMLPLUSPLUS_INCLUDE_DIR toml++/toml.h REQUIRED)

add_library(bawn-toml MODULE toml.cpp)
target_include_directories(bawn-toml PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_include_directories(bawn-toml SYSTEM PRIVATE ${TOMLPLUSPLUS_INCLUDE_DIR})
set_target_properties(
  bawn-toml PROPERTIES PREFIX "" CXX_STANDARD 17 CXX_VISIBILITY_PRESET hidden
                       LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/libexec/bawn)
install(TARGETS bawn-toml DESTINATION libexec/bawn)
