# The seccomp filters are compiled now, so that a start pays only for loading one.
pkg_check_modules(libseccomp REQUIRED IMPORTED_TARGET libseccomp>=2.5)
add_executable(filter_gen filter_gen.c)
target_include_directories(filter_gen PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(filter_gen PRIVATE PkgConfig::libseccomp)
add_custom_command(OUTPUT filters.inc COMMAND filter_gen filters.inc DEPENDS filter_gen)

bawn_module(guard bawn_stage bawn_judge bawn_net bawn_report bawn_policy bawn_base
            Threads::Threads)
target_sources(bawn_guard PRIVATE filters.inc)
target_include_directories(bawn_guard PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
