// Replacements of two symbols in the wheel's libpdec, through the linker's --wrap.
#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

// NOLINTBEGIN(*-reserved-identifier, cert-dcl*, misc-use-internal-linkage): the linker's names

// Debian's libcairo.a is compiled for executables, and can reach only a `stderr` that is local.
extern FILE *__real_stderr;
FILE *__wrap_stderr;

[[gnu::constructor]] static void copy_stderr(void) {
    __wrap_stderr = __real_stderr;
}

struct ut_system *__real_ut_read_xml(const char *path);
struct ut_system *__wrap_ut_read_xml(const char *path);

// The database of UDUNITS-2 is installed beside this library.
struct ut_system *__wrap_ut_read_xml(const char *) {
    Dl_info library;
    if (!dladdr((const void *)&__wrap_stderr, &library))
        return nullptr;
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%.*sudunits/udunits2.xml",
             (int)(basename(library.dli_fname) - library.dli_fname), library.dli_fname);
    return __real_ut_read_xml(path);
}

// NOLINTEND(*-reserved-identifier, cert-dcl*, misc-use-internal-linkage)
