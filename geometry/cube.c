#include "geometry/cube.h"

void cube_fill_random(const CubePoints *points, Random random) {
    for (size_t i = 0; i < points->count; i++) {
        double *row = points->rows + i * (size_t)points->width;
        for (int axis = 0; axis < points->dimension; axis++)
            row[axis] = random_uniform(&random);
    }
}

// Polynomials over GF(2) are held as the bits of their coefficients.
static int get_degree(uint32_t polynomial) {
    return 31 - __builtin_clz(polynomial);
}

// Whether x generates the multiplicative group modulo the polynomial.
static bool is_primitive(uint32_t polynomial) {
    uint32_t top = 1U << get_degree(polynomial), power = 1, order = 0;
    do {
        power <<= 1;
        power ^= power & top ? polynomial : 0;
        order++;
    } while (power != 1);
    return order == top - 1;
}

// Sobol's recurrence. The initial direction numbers come from the power series of the polynomial's
// inverse, as in Niederreiter's sequence, so that they differ between dimensions.
static SobolAxis create_direction_numbers(uint32_t polynomial) {
    int degree = get_degree(polynomial);
    uint32_t series = 1;
    SobolAxis axis = {{1}};
    for (int k = 1; k < SOBOL_BITS; k++) {
        uint32_t *direction = &axis.directions[k], term = 0;
        for (int i = 1; i <= degree && i <= k; i++) {
            if ((polynomial >> (degree - i)) & 1) {
                term ^= (series >> (i - 1)) & 1;
                *direction ^= axis.directions[k - i];
            }
        }
        series = series << 1 | term;
        if (k < degree)
            *direction = series;
        else
            *direction ^= axis.directions[k - degree] << degree;
    }
    return axis;
}

const SobolAxis *sobol_create_axes(Arena *arena, int dimension) {
    SobolAxis *axes = ARENA_ARRAY(arena, SobolAxis, dimension + 1);
    for (int k = 0; k < SOBOL_BITS; k++)
        axes[0].directions[k] = 1U << k;
    uint32_t polynomial = 1;
    for (int i = 1; i < dimension; i++) {
        do
            polynomial += 2;
        while (!is_primitive(polynomial));
        axes[i] = create_direction_numbers(polynomial);
    }
    return axes;
}

static uint32_t reverse_bits(uint32_t bits) {
    bits = (bits & 0x55555555U) << 1 | (bits >> 1 & 0x55555555U);
    bits = (bits & 0x33333333U) << 2 | (bits >> 2 & 0x33333333U);
    bits = (bits & 0x0f0f0f0fU) << 4 | (bits >> 4 & 0x0f0f0f0fU);
    return __builtin_bswap32(bits);
}

// Hash-based Owen scrambling (Laine and Karras): flips each bit by a hash of the lower bits, which
// are the leading digits of the coordinate.
static uint32_t scramble(uint32_t bits, const uint32_t keys[4]) {
    bits ^= bits * 0x9e3779baU;
    bits = (bits + keys[0]) * (keys[1] | 1);
    bits ^= bits * 0x85ebca6eU;
    bits = (bits + keys[2]) * (keys[3] | 1);
    return bits ^ bits * 0xc2b2ae36U;
}

void cube_fill_sobol(const CubePoints *points, const SobolAxis *axes, Random random) {
    // In Gray-code order each block is the first block XOR one pattern, so the inner loop
    // vectorises.
    enum { BLOCK = 16, BLOCK_BITS = 4 };
    size_t width = (size_t)points->width;
    for (int axis = 0; axis < points->dimension; axis++) {
        const uint32_t *directions = axes[axis].directions;
        uint32_t keys[4], first_block[BLOCK] = {0}, pattern = 0;
        for (int i = 0; i < 4; i++)
            keys[i] = (uint32_t)random_bits(&random);
        for (unsigned i = 1; i < BLOCK; i++)
            first_block[i] = first_block[i - 1] ^ directions[__builtin_ctz(i)];
        for (size_t start = 0; start < points->count; start += BLOCK) {
            uint32_t block[BLOCK];
            for (int i = 0; i < BLOCK; i++)
                block[i] = scramble(pattern ^ first_block[i], keys);
            double *column = points->rows + start * width + (size_t)axis;
            for (size_t i = 0; i < BLOCK && start + i < points->count; i++)
                column[i * width] = (reverse_bits(block[i]) + 0.5) * 0x1p-32;
            pattern ^= directions[BLOCK_BITS - 1] ^
                       directions[__builtin_ctzll(start + BLOCK) % SOBOL_BITS];
        }
    }
}

void cube_fill_kronecker(const CubePoints *points) {
    // The steps are the powers of a generalised golden ratio: the root of r^dimension = r + 1.
    double ratio = 2;
    for (int i = 0; i < 40 && points->dimension > 1; i++)
        ratio = pow(1 + ratio, 1.0 / points->dimension);
    double step = 1 / (double)points->count;
    for (int axis = 0; axis < points->dimension; axis++) {
        for (size_t i = 0; i < points->count; i++) {
            double value = ((double)i + 0.5) * step;
            points->rows[i * (size_t)points->width + (size_t)axis] = value - floor(value);
        }
        step = pow(ratio, -(axis + 1));
    }
}

// Partitions the points into layers along the first axis, with thickness proportional to count.
static void fill_layers(const CubePoints *points) {
    if (points->dimension == 0 || points->count == 0)
        return;
    size_t count = points->count, first = 0;
    size_t layer_count = (size_t)llround(pow((double)count, 1.0 / points->dimension));
    for (size_t layer = 1; layer <= layer_count; layer++) {
        size_t end = (layer * count + layer_count / 2) / layer_count;
        double *rows = points->rows + first * (size_t)points->width;
        for (size_t i = 0; i < end - first; i++)
            rows[i * (size_t)points->width] = (double)(first + end) / 2 / (double)count;
        fill_layers(&(CubePoints){rows + 1, end - first, points->width, points->dimension - 1});
        first = end;
    }
}

void cube_fill_grid(const CubePoints *points) {
    if (points->dimension <= 3 || (double)points->count >= pow(3, points->dimension))
        fill_layers(points);
    else
        cube_fill_kronecker(points);
}
