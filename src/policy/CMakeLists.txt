add_executable(protected_gen protected_gen.c)
target_include_directories(protected_gen PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(protected_gen PRIVATE PkgConfig::jansson)
set(protected_table ${PROJECT_SOURCE_DIR}/data/protected.json)
add_custom_command(OUTPUT protected_names.inc
                   COMMAND protected_gen ${protected_table} protected_names.inc
                   DEPENDS protected_gen ${protected_table})

bawn_module(policy bawn_base)
target_sources(bawn_policy PRIVATE protected_names.inc)
target_include_directories(bawn_policy PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
