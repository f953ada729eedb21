file(GLOB command_files CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} cmd_*.c)
list(TRANSFORM command_files REPLACE "^cmd_(.*)\\.c$" "COMMAND(\\1)\n")
string(JOIN "" command_table ${command_files})
file(CONFIGURE OUTPUT commands.def CONTENT "${command_table}")

# The launcher links every module but the gateway's, whose libraries would slow its start.
file(GLOB launcher_modules RELATIVE ${PROJECT_SOURCE_DIR}/src ${PROJECT_SOURCE_DIR}/src/*/CMakeLists.txt)
list(TRANSFORM launcher_modules REPLACE "^(.*)/CMakeLists.txt$" "bawn_\\1")
list(FILTER launcher_modules EXCLUDE REGEX "^bawn_(cli|gateway|http|parsers|secrets)$")

bawn_module(cli ${launcher_modules})
bawn_program(bawn bin bawn_cli)
target_include_directories(bawn PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
