# It is loaded beside any C library, so it links none.
add_library(bawn-init-stat MODULE stat.c rename.c ../../stage/move.c)
target_include_directories(bawn-init-stat PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_compile_options(bawn-init-stat PRIVATE -fno-sanitize=all -fno-stack-protector
                                              -U_FORTIFY_SOURCE)
target_link_options(bawn-init-stat PRIVATE -nostdlib -fno-sanitize=all -s)
set_target_properties(
  bawn-init-stat PROPERTIES PREFIX "" C_VISIBILITY_PRESET default
                            LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/libexec/bawn)
install(TARGETS bawn-init-stat DESTINATION libexec/bawn)
