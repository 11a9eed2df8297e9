#include "abi/point_format.h"

#include "support/text.h"

char *domain_format_point(Arena *arena, const Domain *domain, const double *coordinates,
                          AxisMask axes) {
    enum { MAX_PRINTED_AXES = 10 };
    axes &= first_axes(domain->axis_count);
    Text text;
    FILE *stream = text_open(&text);
    for (int count = 0; axes && count < MAX_PRINTED_AXES; axes &= axes - 1, count++) {
        int axis = __builtin_ctzll(axes);
        fprintf(stream, "%s%s = %.6g", count ? ", " : "", domain->axes[axis].name,
                coordinates[axis]);
    }
    fputs(axes ? ", ..." : "", stream);
    return text_close(&text, arena);
}
