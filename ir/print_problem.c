// Sets, and the listing of a whole problem.
#include "ir/printer.h"

#include "geometry/csg/facets/triangle_surface.h"
#include "geometry/csg/hyperball.h"
#include "geometry/csg/shape.h"
#include "support/text.h"

#include <math.h>

static void write_point(FILE *stream, const char *before, const double *point, int dimension) {
    fputs(before, stream);
    for (int i = 0; i < dimension; i++)
        fprintf(stream, "%s%s", i ? ", " : "(", number_text(point[i]).text);
    fputs(")", stream);
}

// The checksum tells different geometries apart in a problem's fingerprint.
static void write_imported_faces(FILE *stream, const Shape *shape) {
    if (shape->labels)
        fputs("a group", stream);
    else if (shape->surface)
        fprintf(stream, "%d triangles", shape->surface->triangle_count);
    else
        fprintf(stream, "%d pieces", shape->piece_count);
    fprintf(stream, ", checksum %08x", (unsigned)shape_compute_checksum(shape));
}

static void write_primitive(FILE *stream, const Shape *shape, bool is_ball) {
    write_point(stream, "", shape->a, shape->dimension);
    if (!is_ball)
        write_point(stream, ", ", shape->b, shape->dimension);
    if (is_ball || shape->kind == SHAPE_CYLINDER)
        fprintf(stream, ", %s", number_text(is_ball ? shape->b[0] : shape->radius).text);
}

static void write_shape(FILE *stream, const Shape *shape) {
    static const char *const openings[] = {
        "rect(", "ellipse(", "polygon(", "cylinder(", "spline(", "import(", "(", "(", "("};
    bool solid = shape->dimension >= 3, ball = solid && shape->kind == SHAPE_ELLIPSOID;
    const char *opening = solid && shape->kind == SHAPE_BOX ? "box(" : openings[shape->kind];
    fputs(ball ? "ball(" : opening, stream);
    if (shape->left) {
        write_shape(stream, shape->left);
        const char *difference_or_overlap = shape->kind == SHAPE_DIFFERENCE ? " - " : " & ";
        fputs(shape->kind == SHAPE_UNION ? " + " : difference_or_overlap, stream);
        write_shape(stream, shape->right);
    } else if (shape->kind == SHAPE_SPLINE || shape->kind == SHAPE_SURFACE) {
        write_imported_faces(stream, shape);
    } else if (shape_is_hyperball(shape)) {
        write_point(stream, "", shape->vertices, shape->dimension);
        fprintf(stream, ", %s", number_text(shape->radius).text);
    } else if (shape->kind == SHAPE_POLYGON) {
        for (int i = 0; i < shape->vertex_count; i++)
            write_point(stream, i ? ", " : "", shape->vertices + 2 * i, 2);
    } else {
        write_primitive(stream, shape, ball);
    }
    fputs(")", stream);
}

// The kinds that join two sets are listed tightest first, after all the others.
static void write_set(FILE *stream, const Domain *domain, const Set *set, SetKind max_kind) {
    static const char *const words[] = {[SET_DOMAIN] = "domain",
                                        [SET_BOUNDARY] = "boundary",
                                        [SET_AND] = " and ",
                                        [SET_OR] = " or ",
                                        [SET_EXCEPT] = " except "};
    if (set->kind == SET_SLICE) {
        fprintf(stream, "%s = %s", domain->axes[set->axis].name, number_text(set->value).text);
    } else if (set->kind == SET_SHAPE_BOUNDARY) {
        write_shape(stream, set->shape);
    } else if (set->kind == SET_REGION || set->kind == SET_REGION_BOUNDARY) {
        fputs(set->kind == SET_REGION ? "inside(" : "boundary(", stream);
        write_shape(stream, set->shape);
        fputs(")", stream);
    } else if (!set->left) {
        fputs(words[set->kind], stream);
    } else {
        const char *word = words[set->kind];
        fputs(set->kind > max_kind ? "(" : "", stream);
        write_set(stream, domain, set->left, set->kind);
        fputs(word, stream);
        SetKind max_right_kind = set->kind;
        if (max_right_kind == SET_EXCEPT)
            max_right_kind = SET_OR;
        write_set(stream, domain, set->right, max_right_kind);
        fputs(set->kind > max_kind ? ")" : "", stream);
    }
}

char *print_set(Arena *arena, const Domain *domain, const Set *set) {
    Text text;
    write_set(text_open(&text), domain, set, SET_EXCEPT);
    return text_close(&text, arena);
}

static void write_bounds(FILE *stream, double low, double high) {
    if (isfinite(low) || isfinite(high))
        fprintf(stream, " in [%s, %s]", number_text(low).text, number_text(high).text);
    fputs("\n", stream);
}

static void list_domain(FILE *stream, const Domain *domain) {
    static const char *const keywords[] = {"domain", "time", "vary"};
    int shaped = domain->shape ? domain->shape->dimension : 0;
    for (int axis = 0; axis < shaped; axis++)
        fprintf(stream, "%s%s", axis ? ", " : "domain (", domain->axes[axis].name);
    if (domain->shape) {
        fputs(") in ", stream);
        write_shape(stream, domain->shape);
        fputs("\n", stream);
    }
    for (const Axis *axis = domain->axes + shaped; axis < domain->axes + domain->axis_count;
         axis++) {
        fprintf(stream, "%s %s", keywords[axis->role], axis->name);
        write_bounds(stream, axis->low, axis->high);
        if (axis->periodic)
            fprintf(stream, "periodic %s\n", axis->name);
    }
}

static void list_declarations(FILE *stream, const Problem *problem) {
    const ProblemInfo *info = &problem->info;
    for (int i = 0; i < problem->param_count; i++)
        fprintf(stream, "param %s = %s\n", problem->params[i].name,
                number_text(problem->params[i].value).text);
    list_domain(stream, &info->domain);
    for (int i = 0; i < info->field_count; i++) {
        const Field *field = &info->fields[i];
        fprintf(stream, "field %s", field->name);
        const char *separator = "(";
        bool some = __builtin_popcountll(field->axes) < info->domain.axis_count;
        for (int axis = 0; some && axis < info->domain.axis_count; axis++)
            if (field->axes >> axis & 1U) {
                fprintf(stream, "%s%s", separator, info->domain.axes[axis].name);
                separator = ", ";
            }
        fputs(some ? ")" : "", stream);
        write_bounds(stream, field->low, field->high);
    }
    for (int i = 0; i < info->unknown_count; i++) {
        const Unknown *unknown = &info->unknowns[i];
        if (unknown->coefficient_count > 0)
            continue;
        fprintf(stream, "unknown %s = %s", unknown->name, number_text(unknown->guess).text);
        write_bounds(stream, unknown->low, unknown->high);
    }
    for (int i = 0; i < problem->unknown_function_count; i++) {
        const UnknownFunction *function = &problem->unknown_functions[i];
        const Unknown *first = &info->unknowns[function->first];
        fprintf(stream, "unknown %s(%s in [%s, %s]) = %s  # %d Chebyshev coefficients\n",
                function->name, function->argument, number_text(function->low).text,
                number_text(function->high).text, number_text(first->guess).text,
                first->coefficient_count);
    }
}

static void write_clause(Printer *printer, const char *before, const Expr *expr) {
    if (!expr)
        return;
    fputs(before, printer->stream);
    print_within_limit(printer, (Tensor){.count = 1, .items = &expr});
}

static bool is_nameable(const Expr *expr) {
    bool arithmetic = expr->op == OP_SUM || expr->op == OP_PRODUCT || expr->op == OP_POWER;
    bool small = arithmetic && expr->depth == 2 && expr->count == 2;
    bool value = arithmetic || expr->op == OP_CALL || expr->op == OP_IF || expr->op == OP_INTERVAL;
    return value && !small && !expr_has_symbol(expr, SYMBOL_DUMMY) &&
           !expr_has_symbol(expr, SYMBOL_COLUMN) && !expr_has_symbol(expr, SYMBOL_NORMAL);
}

static void list_shared(Printer *printer) {
    const Problem *problem = printer->problem;
    Arena *arena = printer->names.arena;
    ExprList roots = {0};
    for (int i = 0; i < problem->info.term_count; i++)
        for (int j = 0; j < problem->info.terms[i].output_count; j++)
            ARENA_PUSH(arena, const Expr *, roots.items, roots.count) =
                problem->terms[i].residuals[j];
    ExprList nodes = expr_nodes(arena, roots.items, roots.count, true);
    NodeMap uses = {.arena = arena};
    for (int i = 0; i < nodes.count; i++)
        for (int j = 0; j < nodes.items[i]->count; j++)
            node_map_add(&uses, node_key(nodes.items[i]->operands[j]))->number++;
    for (int i = 0; i < nodes.count; i++) {
        const Expr *node = nodes.items[i];
        if (node_map_add(&uses, node_key(node))->number < 2 || !is_nameable(node))
            continue;
        int number = (int)printer->names.count + 1;
        fprintf(printer->stream, "%slet e%d", number == 1 ? "\n" : "", number);
        write_clause(printer, " = ", node);
        fputs("\n", printer->stream);
        node_map_add(&printer->names, node_key(node))->number = number;
    }
}

static void list_term(Printer *printer, const Term *term, const TermExprs *exprs) {
    FILE *stream = printer->stream;
    int count = term->output_count;
    fprintf(stream, "\n# %s: kind %s, weight %s\n", term->label, term_kind_name(term->kind),
            number_text(term->weight).text);
    printer->column_names = exprs->column_names;
    print_within_limit(printer, (Tensor){count > 1, {count}, count, exprs->residuals, false});
    fputs(" = 0", stream);
    if (!term->table && term->set && term->set->kind != SET_DOMAIN) {
        fputs(" at ", stream);
        write_set(stream, &printer->problem->info.domain, term->set, SET_EXCEPT);
    }
    write_clause(printer, " where ", exprs->where);
    write_clause(printer, " weight ", exprs->weight);
    write_clause(printer, " # only where 0 = ", exprs->level);
    if (term->table)
        fprintf(stream, " # on a table of %zu rows", term->table->count);
    fputs("\n", stream);
}

char *print_problem(Arena *arena, const Problem *problem) {
    Arena scratch = {0};
    Text text;
    Printer printer = {
        .stream = text_open(&text), .problem = problem, .names = {.arena = &scratch}};
    list_declarations(text.stream, problem);
    list_shared(&printer);
    for (int i = 0; i < problem->info.term_count; i++)
        list_term(&printer, &problem->info.terms[i], &problem->terms[i]);
    arena_free(&scratch);
    return text_close(&text, arena);
}
