# data/tools.json is compiled now: parsing it would take a twentieth of every start.
add_executable(tool_table_gen tool_table_gen.c)
target_link_libraries(tool_table_gen PRIVATE bawn_base)
set(tools ${PROJECT_SOURCE_DIR}/data/tools.json)
add_custom_command(OUTPUT tool_table.inc COMMAND tool_table_gen ${tools} tool_table.inc
                   DEPENDS tool_table_gen ${tools})

bawn_module(settings bawn_policy ${CMAKE_DL_LIBS})
target_sources(bawn_settings PRIVATE tool_table.inc)
target_include_directories(bawn_settings PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
