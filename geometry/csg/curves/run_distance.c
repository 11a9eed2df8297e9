#include "geometry/csg/curves/run_distance.h"

// How far `point` is past an end of the piece, along the tangent there and unnormalised.
static double get_overshoot(const CubicPiece *piece, bool is_forward, Vec point) {
    Vec end = piece->points[is_forward ? 3 : 0];
    return vec_dot(vec_minus(point, end), vec_minus(end, piece->points[is_forward ? 2 : 1]));
}

double spline_get_run_distance(const CubicPiece *pieces, int index, Vec point) {
    const CubicPiece *piece = &pieces[index];
    bool is_forward = get_overshoot(piece, true, point) > 0;
    while (get_overshoot(piece, is_forward, point) > 0) {
        const CubicPiece *neighbour = &pieces[is_forward ? piece->next : piece->previous];
        if ((is_forward ? neighbour : piece)->starts_run || neighbour == &pieces[index])
            break;
        piece = neighbour;
    }
    double t = cubic_project(piece, point);
    Vec tangent = cubic_differentiate(piece, t),
        offset = vec_minus(point, cubic_evaluate(piece, t));
    double speed = vec_length(tangent), height = vec_cross(offset, tangent).z / speed;
    if (t > 0 && t < 1)
        return height;
    double curvature = vec_cross(tangent, cubic_differentiate_twice(piece, t)).z / pow(speed, 3);
    double level = height + curvature * vec_dot(offset, offset) / 2;
    return 2 * level / (1 + sqrt(max_double(1 + 2 * curvature * level, 0)));
}
