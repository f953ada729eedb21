bawn_archive(host bawn_lib PkgConfig::jansson ${CMAKE_DL_LIBS})

# Parsing data/tools.json would take a twentieth of every start.
bawn_generate(host home/tool_table_gen.c tool_table.inc ${PROJECT_SOURCE_DIR}/data/tools.json)
target_link_libraries(tool_table_gen PRIVATE bawn_lib PkgConfig::jansson)

configure_file(boundary/seccomp.json ${PROJECT_BINARY_DIR}/share/bawn/seccomp.json COPYONLY)
install(FILES boundary/seccomp.json DESTINATION share/bawn)
