#include "io/vtu.h"

#include "io/text.h"
#include "support/text.h"

#include <string.h>

static size_t get_corner_count(VtuCell cell) {
    static const size_t counts[] = {[VTU_VERTEX] = 1,
                                    [VTU_LINE] = 2,
                                    [VTU_TRIANGLE] = 3,
                                    [VTU_TETRAHEDRON] = 4,
                                    [VTU_HEXAHEDRON] = 8};
    return counts[cell];
}

static void open_array(FILE *stream, const char *type, const char *name, int components) {
    fprintf(stream, "<DataArray type=\"%s\" format=\"binary\" Name=\"", type);
    text_write_markup(stream, name);
    fputc('"', stream);
    if (components > 1)
        fprintf(stream, " NumberOfComponents=\"%d\"", components);
}

// The length and the data are one base64 stream. The first data byte is encoded with the 8-byte
// length, to complete a 3-byte group.
static void close_array(FILE *stream, const unsigned char *data, uint64_t length) {
    unsigned char start[sizeof length + 1];
    memcpy(start, &length, sizeof length);
    start[sizeof length] = length ? data[0] : 0;
    fputc('>', stream);
    text_write_base64(stream, start, sizeof length + (length > 0));
    if (length > 0)
        text_write_base64(stream, data + 1, length - 1);
    fputs("</DataArray>\n", stream);
}

// Names the first array with this many components, which filters then use by default.
static void write_active_array(FILE *stream, const VtuGrid *grid, const char *attribute,
                               int component_count) {
    for (int i = 0; i < grid->array_count; i++) {
        if (grid->arrays[i].component_count != component_count)
            continue;
        fprintf(stream, " %s=\"", attribute);
        text_write_markup(stream, grid->arrays[i].name);
        fputc('"', stream);
        return;
    }
}

static void write_values(FILE *stream, const VtuGrid *grid) {
    fputs("<PointData", stream);
    write_active_array(stream, grid, "Scalars", 1);
    write_active_array(stream, grid, "Vectors", 3);
    write_active_array(stream, grid, "Tensors", 9);
    fputs(">\n", stream);
    for (int i = 0; i < grid->array_count; i++) {
        open_array(stream, "Float64", grid->arrays[i].name, grid->arrays[i].component_count);
        close_array(stream, (const unsigned char *)grid->arrays[i].values,
                    grid->point_count * (size_t)grid->arrays[i].component_count * sizeof(double));
    }
    fputs("</PointData>\n", stream);
}

static void write_cells(FILE *stream, const VtuGrid *grid) {
    Arena arena = {0};
    size_t count = grid->cell_count, corners = get_corner_count(grid->cell);
    uint32_t *ends = ARENA_ARRAY(&arena, uint32_t, count + 1);
    for (size_t i = 0; i <= count; i++)
        ends[i] = (uint32_t)(i * corners);
    unsigned char *types = memset(ARENA_ARRAY(&arena, unsigned char, count), grid->cell, count);
    fputs("<Cells>\n", stream);
    open_array(stream, "Int32", "connectivity", 1);
    close_array(stream, (const unsigned char *)(grid->corners ? grid->corners : ends),
                count * corners * sizeof(uint32_t));
    open_array(stream, "Int32", "offsets", 1);
    close_array(stream, (const unsigned char *)(ends + 1), count * sizeof(uint32_t));
    open_array(stream, "UInt8", "types", 1);
    close_array(stream, types, count);
    fputs("</Cells>\n", stream);
    arena_free(&arena);
}

void vtu_write(FILE *stream, const VtuGrid *grid) {
    fputs("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
          "<VTKFile type=\"UnstructuredGrid\" version=\"1.0\" byte_order=\"LittleEndian\" "
          "header_type=\"UInt64\">\n<UnstructuredGrid>\n",
          stream);
    fprintf(stream, "<Piece NumberOfPoints=\"%zu\" NumberOfCells=\"%zu\">\n", grid->point_count,
            grid->cell_count);
    write_values(stream, grid);
    fputs("<Points>\n", stream);
    open_array(stream, "Float64", "Points", 3);
    close_array(stream, (const unsigned char *)grid->points,
                grid->point_count * 3 * sizeof(double));
    fputs("</Points>\n", stream);
    write_cells(stream, grid);
    fputs("</Piece>\n</UnstructuredGrid>\n</VTKFile>\n", stream);
}

void pvd_write(FILE *stream, int step_count, const double *times, const char *const *file_names) {
    fputs("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
          "<VTKFile type=\"Collection\" version=\"0.1\">\n<Collection>\n",
          stream);
    for (int i = 0; i < step_count; i++) {
        NumberText time = number_text(times[i]);
        fprintf(stream, "<DataSet timestep=\"%s\" part=\"0\" file=\"", time.text);
        text_write_markup(stream, file_names[i]);
        fputs("\"/>\n", stream);
    }
    fputs("</Collection>\n</VTKFile>\n", stream);
}
