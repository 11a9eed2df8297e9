find_package(Threads REQUIRED)
find_package(OpenMP REQUIRED COMPONENTS C)
pkg_check_modules(OPENBLAS REQUIRED IMPORTED_TARGET GLOBAL openblas)
# Static, so that its wrappers call OpenBLAS: the shared library loads a second LAPACK.
find_library(LAPACKE_LIBRARY liblapacke.a REQUIRED)
# Static for the same reason, and so that no other library shares its state.
find_library(ARPACK_LIBRARY libarpack.a REQUIRED)
find_path(ARPACK_HEADERS arpack.h PATH_SUFFIXES arpack REQUIRED)

pdec_component(runtime USES pdec_geometry Threads::Threads OpenMP::OpenMP_C
               ${ARPACK_LIBRARY} ${LAPACKE_LIBRARY} PkgConfig::OPENBLAS -l:libgfortran.so.5)
target_include_directories(pdec_runtime SYSTEM PRIVATE ${ARPACK_HEADERS})
