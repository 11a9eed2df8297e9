# The Python package. A wheel is built by scikit-build-core, which sets SKBUILD. Other builds put
# the package in python/ of the build directory, for the tests.
if(NOT SKBUILD)
  set(Python_EXECUTABLE ${PDEC_PYTHON})
endif()
find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.SABIModule)

Python_add_library(_core MODULE USE_SABI 3.11 WITH_SOABI core.c)
target_link_libraries(_core PRIVATE libpdec)

if(SKBUILD)
  # A wheel cannot hold the symbolic links of a versioned library.
  set_property(TARGET libpdec PROPERTY VERSION)
  set_property(TARGET libpdec PROPERTY SOVERSION)
  set_target_properties(libpdec PROPERTIES OUTPUT_NAME pdec_python)
  set_target_properties(_core pdec PROPERTIES INSTALL_RPATH $ORIGIN)
  install(TARGETS _core libpdec pdec DESTINATION pdec)
  install(FILES _pdec_command.py DESTINATION .)
  # The licences of all that is linked statically or embedded.
  foreach(package llvm-22-dev libopenblas-openmp-dev liblapacke-dev libarpack2-dev libcairo2-dev
                  libudunits2-data fonts-dejavu-core libclc-22)
    install(FILES /usr/share/doc/${package}/copyright DESTINATION ${SKBUILD_METADATA_DIR}/licenses
            RENAME ${package} OPTIONAL)
  endforeach()
else()
  add_library(wheel_wrappers OBJECT wheel_wrappers.c) # only so that it is checked like other code
  set_target_properties(_core PROPERTIES LIBRARY_OUTPUT_DIRECTORY pdec)
  file(MAKE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/pdec)
  file(GLOB modules RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} CONFIGURE_DEPENDS pdec/*.py* pdec/py.typed)
  foreach(module ${modules})
    file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/${module} ${CMAKE_CURRENT_BINARY_DIR}/${module} SYMBOLIC)
  endforeach()
endif()
