// Chooses the format of a geometry file, and has Gmsh tessellate STEP files.
#include "io/cad/formats.h"
#include "io/file.h"
#include "io/process.h"
#include "io/text.h"

#include <string.h>

// OpenCASCADE's tessellator. A circle gets 250 segments, and fewer in a part of many faces.
static const char TESSELLATION_SCRIPT[] =
    "SetFactory(\"OpenCASCADE\");\n"
    "Geometry.OCCTargetUnit = \"%s\";\n"
    "Merge \"part.step\";\n"
    "solids() = Volume{:};\n"
    "If(#solids() > 1)\n"
    "  BooleanUnion{Volume{solids(0)}; Delete;}{Volume{solids({1:#solids() - 1})}; Delete;}\n"
    "EndIf\n"
    "faces() = Surface{:};\n"
    "For i In {1:#faces()}\n"
    "  Physical Surface(Sprintf(\"face%%g\", i)) = {faces(i - 1)};\n"
    "EndFor\n"
    "angle = Min(0.05*Sqrt(Max(#faces()/20, 1)), 0.4);\n"
    "Mesh.StlAngularDeflection = angle;\n"
    "Mesh.StlLinearDeflection = angle^2/10;\n"
    "Mesh.StlOneSolidPerSurface = 2;\n"
    "Mesh.Binary = 0;\n"
    "Save StrCat(CurrentDirectory, \"part.stl\");\n";

static bool starts_with_word(const Source *source, const char *word) {
    return strncmp(source->text + strspn(source->text, " \t\r\n\xEF\xBB\xBF"), word,
                   strlen(word)) == 0;
}

const char *geometry_parse(Arena *arena, const Source *source, ElementMesh *mesh) {
    return (starts_with_word(source, "$MeshFormat") ? msh_parse : stl_parse)(arena, source, mesh);
}

// OpenCASCADE's name for the file's own unit of length, so that its numbers are not converted.
static const char *find_length_unit(Arena *arena, const Source *step) {
    static const char *const units[][2] = {
        {"CONVERSION_BASED_UNIT('INCH'", "INCH"}, {"CONVERSION_BASED_UNIT('FOOT'", "FT"},
        {"SI_UNIT(.MILLI.,.METRE.)", "MM"},       {"SI_UNIT(.CENTI.,.METRE.)", "CM"},
        {"SI_UNIT(.MICRO.,.METRE.)", "UM"},       {"SI_UNIT($,.METRE.)", "M"}};
    char *compact = ARENA_ARRAY(arena, char, step->length + 1), *end = compact;
    for (size_t i = 0; i < step->length; i++)
        if (step->text[i] > ' ')
            *end++ = step->text[i];
    for (size_t i = 0; i < COUNT_OF(units); i++)
        if (strcasestr(compact, units[i][0]))
            return units[i][1];
    return "MM";
}

enum { STEP_FILE, SCRIPT_FILE, STL_FILE, LOG_FILE, FILE_COUNT };

static const Source *run_gmsh(Arena *arena, Arena *scratch, const char *const *paths,
                              const char *name, Span span, Diagnostics *diagnostics) {
    int status = 0;
    int error = process_run((const char *[]){"gmsh", paths[SCRIPT_FILE], "-", "-v", "1", nullptr},
                            paths[LOG_FILE], &status);
    if (error) {
        report_error(diagnostics, span,
                     "a STEP file needs the program gmsh, which cannot be run: %s; install it with "
                     "`apt install gmsh` or `pip install gmsh`, or export the part as STL",
                     strerror(error));
        return nullptr;
    }
    Diagnostics discarded = {0};
    const Source *stl =
        status ? nullptr : file_read(arena, paths[STL_FILE], GEOMETRY_MAX_BYTES, span, &discarded);
    const Source *log = file_read(scratch, paths[LOG_FILE], GEOMETRY_MAX_BYTES, span, &discarded);
    diagnostics_free(&discarded);
    if (!stl)
        report_error(diagnostics, span, "gmsh could not tessellate %s: %s", name,
                     log ? text_sanitise(scratch, log->text, log->length, 300) : "");
    return stl ? ARENA_COPY(arena, Source,
                            &((Source){arena_format(arena, "%s", name), stl->text, stl->length}), 1)
               : nullptr;
}

static const Source *tessellate_step(Arena *arena, Arena *scratch, const Source *step, Span span,
                                     Diagnostics *diagnostics) {
    const char *directory = temporary_directory_create(scratch, diagnostics);
    if (!directory)
        return nullptr;
    const char *paths[FILE_COUNT] = {"part.step", "part.geo", "part.stl", "log"};
    for (int i = 0; i < FILE_COUNT; i++)
        paths[i] = arena_format(scratch, "%s/%s", directory, paths[i]);
    const char *script =
        arena_format(scratch, TESSELLATION_SCRIPT, find_length_unit(scratch, step));
    const Source *stl =
        file_write(paths[STEP_FILE], step->text, step->length, OUTPUT_UNSYNCED, diagnostics) &&
                file_write(paths[SCRIPT_FILE], script, strlen(script), OUTPUT_UNSYNCED, diagnostics)
            ? run_gmsh(arena, scratch, paths, step->name, span, diagnostics)
            : nullptr;
    for (int i = 0; i < FILE_COUNT; i++)
        remove(paths[i]);
    remove(directory);
    return stl;
}

const Source *geometry_read(Arena *arena, const char *path, Span span, Diagnostics *diagnostics) {
    const Source *source = file_read(arena, path, GEOMETRY_MAX_BYTES, span, diagnostics);
    Arena scratch = {0};
    if (source && starts_with_word(source, "ISO-10303-21"))
        source = tessellate_step(arena, &scratch, source, span, diagnostics);
    arena_free(&scratch);
    return source;
}
