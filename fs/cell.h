/* What the mount knows of a cell beyond the store: who writes it, who has locked it, and which
 * processes have an exception for it. It exists while it has any of these, and belongs to the name
 * rather than to a version. The files beside a table's rows each count as a cell here. */
#pragma once

#include "fs/request.h"

struct cell {
    struct session *sessions;
    struct exception *exceptions;
    open_file *lock_holders;
    unsigned waiters;
    struct cell *prev, *next; /* In its directory. */
    UT_hash_handle hh;
    size_t qualifier_size;
    struct node *directory; /* The family or table. With the qualifier after it, the key. */
    uint8_t qualifier[];
};

static inline slice cell_qualifier(const struct cell *cell)
{
    return slice_at(cell->qualifier, cell->qualifier_size);
}

struct cell *cell_find_in(struct tree *tree, struct node *directory, slice qualifier);
struct cell *cell_find(struct tree *tree, const struct place *place);
/* Makes it if need be; NULL if memory ran out. Give it something to hold, or collect it. */
struct cell *cell_get(struct tree *tree, const struct place *place);
void cell_collect(struct tree *tree, struct cell *cell);
