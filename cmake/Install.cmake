# What `cmake --install` puts in place, and the Debian package that CPack makes of it.
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

# Debian has several builds of OpenBLAS, and the threaded default would fight OpenMP for the cores.
# Only that directory is in the RPATH. It is the same in the build tree, where CMake would otherwise
# pad it with an empty entry, which means the current directory.
pkg_get_variable(openblas_directory openblas libdir)
string(REGEX REPLACE "/$" "" openblas_directory ${openblas_directory})
set_target_properties(pdec libpdec libpdec_runtime PROPERTIES BUILD_WITH_INSTALL_RPATH ON)
set_property(TARGET pdec libpdec libpdec_runtime APPEND PROPERTY INSTALL_RPATH ${openblas_directory})
add_custom_target(products DEPENDS pdec libpdec libpdec_runtime)

set_target_properties(pdec PROPERTIES EXPORT_NAME command)
set_target_properties(libpdec PROPERTIES EXPORT_NAME pdec)
set_target_properties(libpdec_runtime PROPERTIES EXPORT_NAME runtime)
install(TARGETS pdec libpdec libpdec_runtime EXPORT pdec
        INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY include/ TYPE INCLUDE)
install(FILES docs/pdec.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
install(DIRECTORY docs examples TYPE DOC PATTERN pdec.1 EXCLUDE PATTERN *.out EXCLUDE
        PATTERN __pycache__ EXCLUDE)
install(FILES README.md TYPE DOC OPTIONAL)
install(FILES /usr/share/doc/fonts-dejavu-core/copyright TYPE DOC RENAME dejavu-copyright OPTIONAL)
install(FILES /usr/share/doc/libclc-22/copyright TYPE DOC RENAME libclc-copyright OPTIONAL)
install(FILES /usr/share/doc/libarpack2-dev/copyright TYPE DOC RENAME arpack-copyright OPTIONAL)

set(package_directory ${CMAKE_INSTALL_LIBDIR}/cmake/pdec)
install(EXPORT pdec NAMESPACE pdec:: FILE pdec-config.cmake DESTINATION ${package_directory})
write_basic_package_version_file(pdec-config-version.cmake COMPATIBILITY SameMinorVersion)
install(FILES ${PROJECT_BINARY_DIR}/pdec-config-version.cmake DESTINATION ${package_directory})

# Its paths start from the file's own directory, so they hold under any prefix.
function(pdec_pkg_config name library description)
  file(RELATIVE_PATH headers ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
  configure_file(cmake/library.pc.in ${name}.pc @ONLY)
  install(FILES ${PROJECT_BINARY_DIR}/${name}.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endfunction()
pdec_pkg_config(pdec pdec "${PROJECT_DESCRIPTION}")
pdec_pkg_config(pdec-runtime pdec_runtime "Trains from a shared object that pdec compiled")

set(CPACK_GENERATOR DEB)
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_CONTACT "The pdec project")
set(CPACK_PACKAGE_DESCRIPTION [[
Solves differential equations, written in a few lines, with adaptive polynomial
patches or physics-informed networks. It has a command, a REPL and a C library.]])
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
# What dpkg-shlibdeps cannot see: `pdec compile` runs cc, the build may have
# used the libgomp of a GCC that is not Debian's, and on aarch64 generated code loads SLEEF.
set(CPACK_DEBIAN_PACKAGE_DEPENDS
    "gcc | c-compiler, libc6-dev, libgomp1, libopenblas0-openmp")
if(CMAKE_SYSTEM_PROCESSOR STREQUAL aarch64)
  string(APPEND CPACK_DEBIAN_PACKAGE_DEPENDS ", libsleef3")
endif()
get_target_property(has_mumps pdec HAS_MUMPS)
if(has_mumps) # it is loaded at run time
  file(REAL_PATH ${DMUMPS_LIBRARY} mumps_file)
  execute_process(COMMAND dpkg-query --search ${mumps_file} OUTPUT_VARIABLE owner)
  string(REGEX MATCH "^[^:]+" owner "${owner}")
  string(APPEND CPACK_DEBIAN_PACKAGE_DEPENDS ", ${owner}")
endif()
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS gmsh) # for STEP files
set(CPACK_DEBIAN_PACKAGE_SUGGESTS openmpi-bin)
include(CPack)
