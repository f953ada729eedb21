bawn_module(settings bawn_policy ${CMAKE_DL_LIBS})
