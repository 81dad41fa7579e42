/* A scan has a cursor for each family, and takes from them row by row. */
#include "region/local/local.h"

#include <stdlib.h>

struct lane {
    const struct family *family; /* NULL for the kept directories. */
    bool live;
    bool in_row;
    struct cursor cursor;
};

struct scanner {
    struct cellfs_scanner public;
    struct cellfs_scan scan;
    struct reading reading;
    struct cellfs_cell cell;
    struct lane *current;
    uint64_t given; /* Versions of this cell. */
    failure failed; /* Unless its code is 0, a cursor has lost its place. */
    size_t lane_count;
    struct lane lanes[]; /* The scan's keys follow them. */
};

static struct scanner *scanner_of(struct cellfs_scanner *scanner)
{
    return CONTAINER_OF(scanner, struct scanner, public);
}

static const struct record *record_of(const struct lane *lane)
{
    return cursor_record(&lane->cursor);
}

static int open_lane(struct scanner *scanner, const struct family *family,
                     const struct scope *scope, failure *err)
{
    struct lane *lane = &scanner->lanes[scanner->lane_count++];
    uint64_t keyspace = family ? family->id : table_of(scanner->public.table)->directories;
    int rc = cursor_first(&lane->cursor, &scanner->reading.view, keyspace, scope, err);
    lane->family = family;
    lane->live = rc > 0;
    lane->in_row = false;
    return MIN(rc, 0);
}

static int open_lanes(struct scanner *scanner, const struct family *only, uint8_t *keys,
                      failure *err)
{
    static const enum reach reaches[] = {[CELLFS_ROWS] = REACH_RANGE,
                                         [CELLFS_ROW_KEYS] = REACH_RANGE,
                                         [CELLFS_ONE_ROW] = REACH_ROW,
                                         [CELLFS_ONE_CELL] = REACH_CELL};
    const struct cellfs_scan *scan = &scanner->scan;
    const struct schema *schema = scanner->reading.schema;
    struct scope scope = {.reach = reaches[scan->reach]};
    scope.reverse = scan->reverse && scope.reach == REACH_RANGE;
    scope.qualifier = slice_copy(keys, scan->from.qualifier);
    scope.bounds =
        bounds_copy(keys + scope.qualifier.size, (struct bounds){scan->from.row, scan->end_row});
    if (scan->from.family)
        return only ? open_lane(scanner, only, &scope, err) : 0;
    for (size_t i = 0; i < family_count(schema); i++)
        if (open_lane(scanner, family_at(schema, i), &scope, err) < 0)
            return error_result(err);
    return scan->reach == CELLFS_ROW_KEYS ? open_lane(scanner, NULL, &scope, err) : 0;
}

int local_scanner_open(struct cellfs_table *table, const struct cellfs_scan *scan,
                       struct cellfs_scanner **out, failure *err)
{
    struct reading reading;
    int rc = reading_begin(&reading, table_of(table), err);
    const char *family = scan->from.family;
    size_t lanes = family ? 1 : family_count(reading.schema) + 1;
    size_t key_bytes = scan->from.row.size + scan->from.qualifier.size + scan->end_row.size;
    struct scanner *scanner =
        rc < 0 ? NULL : malloc(sizeof *scanner + lanes * sizeof(struct lane) + key_bytes);
    if (!scanner) {
        reading_end(&reading);
        return rc < 0 ? rc : error_memory(err);
    }
    *scanner = (struct scanner){.public = {table}, .scan = *scan, .reading = reading};
    refs_take(&table_of(table)->refs);
    rc = open_lanes(scanner, family ? schema_find(reading.schema, family) : NULL,
                    (uint8_t *)(scanner->lanes + lanes), err);
    if (rc < 0)
        local_scanner_close(&scanner->public);
    else
        *out = &scanner->public;
    return rc;
}

void local_scanner_close(struct cellfs_scanner *public)
{
    struct scanner *scanner = scanner_of(public);
    for (size_t i = 0; i < scanner->lane_count; i++)
        cursor_close(&scanner->lanes[i].cursor);
    reading_end(&scanner->reading);
    table_unref(table_of(public->table));
    free(scanner);
}

/* Marks the lanes that are on the next row, and gives the first of them. */
static struct lane *enter_row(struct scanner *scanner)
{
    struct lane *first = NULL;
    int sign = scanner->scan.reverse ? -1 : 1;
    for (struct lane *lane = scanner->lanes; lane < scanner->lanes + scanner->lane_count; lane++) {
        if (!lane->live)
            continue;
        int order = first ? slice_compare(record_of(lane)->row, record_of(first)->row) : 0;
        /* Those before `first` are never looked at, so their marks may be stale. */
        if (!first || (order && (order < 0) == (sign > 0)))
            first = lane;
        lane->in_row = lane == first || order == 0;
    }
    return first;
}

static struct lane *next_in_row(struct scanner *scanner, struct lane *lane)
{
    while (++lane < scanner->lanes + scanner->lane_count)
        if (lane->live && lane->in_row)
            return lane;
    return NULL;
}

/* Returns how far it went, or -errno. At the end there is no current lane. */
static int advance(struct scanner *scanner, enum step step, failure *err)
{
    for (struct lane *lane = scanner->current; lane;) {
        int rc = cursor_next(&lane->cursor, step, err);
        if (rc < 0)
            return rc;
        lane->live = rc > 0;
        if (lane->live && lane->cursor.merge.moved != STEP_ROW)
            return (int)lane->cursor.merge.moved;
        scanner->current = lane = next_in_row(scanner, lane);
        if (lane && step != STEP_ROW)
            return STEP_CELL;
    }
    scanner->current = enter_row(scanner);
    return STEP_ROW;
}

int local_scanner_next(struct cellfs_scanner *public, const struct cellfs_cell **out, failure *err)
{
    struct scanner *scanner = scanner_of(public);
    const struct cellfs_scan *scan = &scanner->scan;
    struct cellfs_cell *cell = &scanner->cell;
    enum step step = scan->reach == CELLFS_ROW_KEYS ? STEP_ROW : STEP_RECORD;
    if (step == STEP_RECORD && scan->max_versions && scanner->given == scan->max_versions)
        step = STEP_CELL;
    if (scanner->failed.code)
        return error_copy(err, &scanner->failed);
    *out = cell;
    cell->starts_row = false;
    for (;;) {
        int moved = advance(scanner, step, err);
        if (moved < 0)
            return error_copy(&scanner->failed, err);
        if (!scanner->current)
            return 0;
        const struct record *record = record_of(scanner->current);
        const struct family *family = scanner->current->family;
        cell->starts_row |= moved == STEP_ROW;
        cell->key.row = record->row;
        if (scan->reach == CELLFS_ROW_KEYS)
            return 1;
        cell->is_newest = moved != STEP_RECORD;
        if (cell->is_newest) {
            scanner->given = 0;
            cell->version.access = record->access;
        }
        step = record->timestamp < scan->since ? STEP_CELL : STEP_RECORD;
        if (step == STEP_CELL || (scan->before && record->timestamp >= scan->before))
            continue;
        struct cellfs_access access = cell->version.access;
        cell->version = version_of(family, record);
        cell->version.access = access;
        cell->key.family = family->name;
        cell->key.qualifier = record->qualifier;
        cell->value = record->kind == RECORD_PUT ? record->value : NO_BYTES;
        scanner->given++;
        return 1;
    }
}

int local_scanner_value(struct cellfs_scanner *public, struct cellfs_value **value, failure *err)
{
    struct scanner *scanner = scanner_of(public);
    if (scanner->failed.code)
        return error_copy(err, &scanner->failed);
    if (!scanner->current || scanner->scan.reach == CELLFS_ROW_KEYS)
        return error_set(err, EINVAL, "the scanner is not on a cell");
    return value_load(table_of(public->table)->store->engine, record_of(scanner->current), value,
                      err);
}
