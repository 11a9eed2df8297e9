# For the Python wheel: links LLVM, OpenBLAS and cairo statically into libpdec. That leaves out Z3,
# ICU and X11, and no library of the host or of another wheel can take their place.
execute_process(COMMAND ${LLVM_CONFIG} --link-static --libfiles orcjit passes x86 aarch64 nvptx
                OUTPUT_VARIABLE llvm_archives COMMAND_ERROR_IS_FATAL ANY)
separate_arguments(llvm_archives UNIX_COMMAND "${llvm_archives}")
set_property(TARGET pdec_llvm PROPERTY INTERFACE_LINK_LIBRARIES
             ${llvm_archives} z -l:libzstd.so.1 stdc++ m)

pkg_get_variable(openblas_directory openblas libdir)
set_property(TARGET PkgConfig::OPENBLAS PROPERTY INTERFACE_LINK_LIBRARIES
             ${openblas_directory}/libopenblas.a -l:libgfortran.so.5 gomp m)

set_property(TARGET PkgConfig::IO_LIBRARIES PROPERTY INTERFACE_LINK_LIBRARIES
             -l:libcairo.a pixman-1 fontconfig freetype jansson png z m)

target_sources(libpdec PRIVATE ${PROJECT_SOURCE_DIR}/python/wheel_wrappers.c)
target_link_options(libpdec PRIVATE LINKER:--wrap=stderr LINKER:--wrap=ut_read_xml)
find_path(UDUNITS_DATABASE udunits2.xml PATHS /usr/share PATH_SUFFIXES xml/udunits udunits REQUIRED)
install(DIRECTORY ${UDUNITS_DATABASE}/ DESTINATION pdec/udunits)

target_link_options(libpdec PRIVATE LINKER:--gc-sections LINKER:--as-needed LINKER:--no-undefined)
set_property(TARGET pdec PROPERTY LINK_LIBRARIES libpdec PkgConfig::EDIT m)
