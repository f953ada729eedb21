add_library(libbawn SHARED bawn.c)
set_target_properties(libbawn PROPERTIES OUTPUT_NAME bawn SOVERSION 0
                                         LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
target_link_libraries(libbawn PRIVATE PkgConfig::jansson ${CMAKE_DL_LIBS})
configure_file(bawn.h ${PROJECT_BINARY_DIR}/include/bawn.h COPYONLY)
configure_file(bawn.pc.in ${PROJECT_BINARY_DIR}/lib/pkgconfig/bawn.pc @ONLY)
install(TARGETS libbawn DESTINATION lib)
install(FILES bawn.h DESTINATION include)
install(FILES ${PROJECT_BINARY_DIR}/lib/pkgconfig/bawn.pc DESTINATION lib/pkgconfig)
