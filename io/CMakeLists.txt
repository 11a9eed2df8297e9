pkg_check_modules(IO_LIBRARIES REQUIRED IMPORTED_TARGET GLOBAL cairo freetype2 jansson libpng zlib)
find_library(CSV_LIBRARY csv REQUIRED)
pdec_component(io USES pdec_support PkgConfig::IO_LIBRARIES ${CSV_LIBRARY})

find_file(PDEC_FONT_FILE DejaVuSans.ttf PATHS /usr/share/fonts REQUIRED
          PATH_SUFFIXES truetype/dejavu dejavu-sans-fonts dejavu TTF)
set_source_files_properties(plot/font.c PROPERTIES COMPILE_DEFINITIONS PDEC_FONT_FILE="${PDEC_FONT_FILE}")
