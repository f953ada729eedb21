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

# AddressSanitizer stops a program if the first library's name does not hold that of its own.
add_library(bawn-retry MODULE retry.c checkout.c)
target_compile_options(bawn-retry PRIVATE -fno-sanitize=all -fno-stack-protector)
target_link_options(bawn-retry PRIVATE -nostdlib -fno-sanitize=all -s LINKER:-z,noseparate-code)
set_target_properties(
  bawn-retry PROPERTIES PREFIX "" OUTPUT_NAME retry-ahead-of-libasan
                        LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/libexec/bawn)
install(TARGETS bawn-retry DESTINATION libexec/bawn)
