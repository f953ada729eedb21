# What is installed beside the programs, and the .deb.

# bawn_data(SOURCE DESTINATION [PROGRAMS]): a file that bawn looks for under its prefix, so the
# build tree has it too.
function(bawn_data source destination)
  configure_file(${source} ${PROJECT_BINARY_DIR}/${destination} COPYONLY)
  get_filename_component(directory ${destination} DIRECTORY)
  if(ARGN)
    install(PROGRAMS ${PROJECT_BINARY_DIR}/${destination} DESTINATION ${directory})
  else()
    install(FILES ${PROJECT_BINARY_DIR}/${destination} DESTINATION ${directory})
  endif()
endfunction()

# bawn_alias(NAME INSTALLED COMPONENT): bin/NAME, a link under which bawn acts as that program.
function(bawn_alias name installed component)
  file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
  file(CREATE_LINK bawn ${PROJECT_BINARY_DIR}/bin/${name} SYMBOLIC)
  if(installed)
    install(FILES ${PROJECT_BINARY_DIR}/bin/${name} DESTINATION bin COMPONENT ${component})
  endif()
endfunction()

bawn_alias(bawn-shell ON Unspecified)
bawn_alias(srt ${BAWN_INSTALL_SRT} srt)

file(GLOB profiles CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}
     ${PROJECT_SOURCE_DIR}/profiles/*.json)
foreach(profile IN LISTS profiles)
  bawn_data(${PROJECT_SOURCE_DIR}/${profile} share/bawn/${profile})
endforeach()

file(GLOB_RECURSE tables CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}/data
     ${PROJECT_SOURCE_DIR}/data/*)
foreach(table IN LISTS tables)
  bawn_data(${PROJECT_SOURCE_DIR}/data/${table} share/bawn/${table})
endforeach()

bawn_data(bawn.apparmor share/bawn/apparmor/bawn)
bawn_data(completion/complete libexec/bawn/complete PROGRAMS)
bawn_data(inside/bawn libexec/bawn/inside/bawn PROGRAMS)
bawn_data(inside/xdg-open libexec/bawn/inside/xdg-open PROGRAMS)
bawn_data(inside/gpg libexec/bawn/inside-gpg/gpg PROGRAMS)
bawn_data(kubernetes/pod-init libexec/bawn/pod-init PROGRAMS)
install(FILES completion/bawn.bash DESTINATION share/bash-completion/completions RENAME bawn)
install(FILES completion/bawn.fish DESTINATION share/fish/vendor_completions.d)
install(FILES ../LICENSE DESTINATION share/doc/bawn RENAME copyright)
install(FILES ../README.md ../SECURITY.md ../CHANGELOG.md ../LICENSE DESTINATION share/doc/bawn)
install(DIRECTORY ../docs DESTINATION share/doc/bawn)

# Debian's zsh searches vendor-completions under /usr, and site-functions under /usr/local.
install(FILES completion/bawn.zsh DESTINATION share/zsh/site-functions RENAME _bawn COMPONENT zsh)
install(FILES completion/bawn.zsh DESTINATION share/zsh/vendor-completions RENAME _bawn
        COMPONENT deb EXCLUDE_FROM_ALL)

# The package takes two components. It leaves out `srt`, a name that another package may own.
set(CPACK_INSTALL_CMAKE_PROJECTS "${PROJECT_BINARY_DIR};bawn;Unspecified;/"
                                 "${PROJECT_BINARY_DIR};bawn;deb;/")
set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The bawn project" CACHE STRING "The Maintainer field of the .deb")
set(CPACK_PACKAGE_DESCRIPTION
    "bawn limits the files and the hosts that a coding agent, or a single command,
can use. Linux holds those limits.")
set(CPACK_STRIP_FILES ON)
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS
    OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION devel)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS ca-certificates)
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "podman, qemu-system-x86, runsc")
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA ${CMAKE_CURRENT_SOURCE_DIR}/deb/postinst
                                       ${CMAKE_CURRENT_SOURCE_DIR}/deb/prerm)
include(CPack)
