// `use`: the statements of a file and of its modules, as one list.
#include "sema/lower.h"

#include "lexer/lexer.h"

enum { MAX_USES = 256 };

typedef struct {
    const Source *source;
    const Source **used; // the modules that it reads
    int used_count;
    ScopedStatement *blocks;
    int block_count;
    bool open; // it is still being read, so a `use` of it is a cycle
} Module;

typedef struct {
    Scope *scope;
    StatementList *statement_list;
    Module modules[MAX_USES + 1];
    int module_count, uses;
    size_t bytes;
} ModuleReader;

static Module *find_module(ModuleReader *reader, const Source *source) {
    for (int i = 0; i < reader->module_count; i++)
        if (reader->modules[i].source == source)
            return &reader->modules[i];
    return nullptr;
}

static bool count_use(ModuleReader *reader, Span span) {
    LoweringContext end = scope_end(reader->scope);
    return ++reader->uses <= MAX_USES || scope_overflow(&end, span, MAX_USES, "uses of modules");
}

// A module declares its names once, but each `use` of it applies its settings again: those of the
// modules that it uses, and then its own.
static bool list_blocks(ModuleReader *reader, const Module *module) {
    StatementList *statement_list = reader->statement_list;
    for (int i = 0; i < module->used_count; i++)
        if (!count_use(reader, (Span){0}) ||
            !list_blocks(reader, find_module(reader, module->used[i])))
            return false;
    LoweringContext end = scope_end(reader->scope);
    for (int i = 0; i < module->block_count; i++)
        ARENA_PUSH(end.scope->arena, ScopedStatement, statement_list->blocks,
                   statement_list->block_count) = module->blocks[i];
    return scope_count_steps(
        &end, (Span){0}, (size_t)module->block_count * sizeof(ScopedStatement) / sizeof(Expr *));
}

static bool read_module(ModuleReader *reader, const Source *source, bool library);

static bool read_use(ModuleReader *reader, Module *module, const Node *target, bool library) {
    Scope *scope = reader->scope;
    LoweringContext end = scope_end(scope);
    if (!count_use(reader, target->span))
        return false;
    const Source *source = scope->loader->module(
        scope->loader, target->text, target->kind == NODE_NAME, target->span, scope->diagnostics);
    if (!source)
        return false;
    ARENA_PUSH(scope->arena, const Source *, module->used, module->used_count) = source;
    const Module *known = find_module(reader, source);
    if (known)
        return !known->open ||
               scope_error(&end, target->span,
                           "this `use` closes a cycle: %s is already being read", source->name);
    reader->bytes += source->length;
    if (reader->bytes > MAX_SOURCE_BYTES)
        return scope_error(&end, target->span,
                           "with this module, the problem's text exceeds the limit of 1 MiB");
    return read_module(reader, source, library || target->kind == NODE_NAME);
}

static bool read_module(ModuleReader *reader, const Source *source, bool library) {
    Scope *scope = reader->scope;
    StatementList *statement_list = reader->statement_list;
    Module *module = &reader->modules[reader->module_count++];
    *module = (Module){.source = source, .open = true};
    SyntaxTree program;
    if (!parse_program(scope->arena, source, &program, scope->diagnostics) &&
        (program.count == 0 || scope_is_exhausted(scope)))
        return false;
    scope->has_units |= program.has_units;
    for (int i = 0; i < program.count; i++) {
        const Statement *statement = &program.statements[i];
        ScopedStatement scoped = {.statement = statement, .context = scope_end(scope)};
        scoped.context.library = library;
        declare_names(&scoped);
        if (statement->kind == STATEMENT_BLOCK)
            ARENA_PUSH(scope->arena, ScopedStatement, module->blocks, module->block_count) = scoped;
        else
            ARENA_PUSH(scope->arena, ScopedStatement, statement_list->statements,
                       statement_list->count) = scoped;
        for (int k = 0; statement->kind == STATEMENT_USE && k < statement->item_count; k++)
            if (!read_use(reader, module, statement->items[k].target, library))
                return false;
        if (scope->exhausted || (statement->kind == STATEMENT_USE && statement->has_syntax_error))
            return false;
    }
    module->open = false;
    return true;
}

bool read_modules(Scope *scope, const Source *source, StatementList *statement_list) {
    ModuleReader reader = {
        .scope = scope, .statement_list = statement_list, .bytes = source->length};
    if (!read_module(&reader, source, false))
        return false;
    reader.uses = 0;
    return list_blocks(&reader, &reader.modules[0]);
}
