# The tests build this themselves, by pkg-config. Here it is only checked.
add_library(client_cases OBJECT cases.c)
target_include_directories(client_cases PRIVATE ${PROJECT_SOURCE_DIR}/clients/c)
