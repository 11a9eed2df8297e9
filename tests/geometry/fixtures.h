// Constructors of shapes, sets and domains, and shared assertions.
#pragma once

#include "geometry/csg/shape.h"
#include "geometry/mesh.h"
#include "geometry/sampler.h"
#include "tests/testing.h"

// The teardown of each test: frees all that the functions below allocate.
int free_test_arena(void **state);
#define GEOMETRY_TEST(name) cmocka_unit_test_teardown(name, free_test_arena)

enum { X, Y, Z };

Arena *get_test_arena(void);

const Shape *rect(double x0, double y0, double x1, double y1);
const Shape *disk(double x, double y, double radius);
const Shape *ellipse(double x, double y, double a, double b);
const Shape *polygon(int count, const double *vertices);
const Shape *box(double x0, double y0, double z0, double x1, double y1, double z1);
const Shape *ball(double x, double y, double z, double radius);
const Shape *cylinder(double x0, double y0, double z0, double x1, double y1, double z1,
                      double radius);
const Shape *shape_union(const Shape *left, const Shape *right);
const Shape *shape_difference(const Shape *left, const Shape *right);
const Shape *shape_intersection(const Shape *left, const Shape *right);

// A few primitives joined at random, in or near the unit cube. With `snapped`, their numbers are
// tenths, so that edges coincide and touch. It may be empty.
const Shape *make_random_shape(Random *random, int dimension, bool snapped);

// A reference implementation of membership, independent of the code under test.
bool reference_contains(const Shape *shape, const double *point);

const Set *set_domain(void);
const Set *set_boundary(void);
const Set *set_slice(int axis, double value);
const Set *set_boundary_slice(int axis, double value);
const Set *set_shape_boundary(const Shape *shape);
const Set *set_and(const Set *left, const Set *right);
const Set *set_or(const Set *left, const Set *right);
const Set *set_except(const Set *left, const Set *right);

// The domain of a valid shape, or with NULL a domain without axes.
Domain make_domain(const Shape *shape);
Domain with_axis(Domain domain, AxisRole role, double low, double high);
Domain with_period(Domain domain, int axis);
Domain unit_cube(int dimension);

// The measure of a set that must have points.
double measure_set(const Domain *domain, const Set *set);

// Rows of domain_point_width(), of a set that must have points.
const double *draw_points(const Domain *domain, const Set *set, SampleMethod method, size_t count);

// How many of the rows have a value in [low, high] in this column.
int count_between(const Domain *domain, const double *rows, size_t count, int column, double low,
                  double high);

// The mean of one column of the rows, raised to a power.
double column_mean(const Domain *domain, const double *rows, size_t count, int column, int power);

// The length, area or volume of a mesh along the first axes. It checks that all the points lie in
// the domain, and that no cell is inside out.
double mesh_measure(const Domain *domain, const Mesh *mesh);
