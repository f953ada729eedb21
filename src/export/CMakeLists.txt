file(GLOB kind_files CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} kind_*.c)
list(TRANSFORM kind_files REPLACE "^kind_(.*)\\.c$" "KIND(\\1)\n")
string(JOIN "" kind_table ${kind_files})
file(CONFIGURE OUTPUT kinds.def CONTENT "${kind_table}")

bawn_module(export bawn_firewall bawn_settings)
target_include_directories(bawn_export PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
