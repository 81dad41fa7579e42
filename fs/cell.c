#include "fs/cell.h"

#include <stdlib.h>

static struct node *directory_of(const struct place *place)
{
    return place_is_cell(place) ? place->family_node : place->directory;
}

static slice qualifier_of(const struct place *place)
{
    return place_is_cell(place) ? place->key.qualifier : slice_of(place->name);
}

struct cell *cell_find_in(struct tree *tree, struct node *directory, slice qualifier)
{
    if (!directory->cells)
        return NULL;
    uint8_t key[sizeof(struct node *) + CELLFS_KEY_MAX];
    memcpy(key, &directory, sizeof(struct node *));
    slice_copy(key + sizeof(struct node *), qualifier);
    struct cell *cell;
    HASH_FIND(hh, tree->cells, key, sizeof(struct node *) + qualifier.size, cell);
    return cell;
}

struct cell *cell_find(struct tree *tree, const struct place *place)
{
    return cell_find_in(tree, directory_of(place), qualifier_of(place));
}

struct cell *cell_get(struct tree *tree, const struct place *place)
{
    struct cell *cell = cell_find(tree, place);
    slice qualifier = qualifier_of(place);
    if (cell || !(cell = malloc(sizeof *cell + qualifier.size)))
        return cell;
    *cell = (struct cell){.directory = directory_of(place), .qualifier_size = qualifier.size};
    slice_copy(cell->qualifier, qualifier);
    HASH_ADD_KEYPTR(hh, tree->cells, (uint8_t *)cell + offsetof(struct cell, directory),
                    sizeof(struct node *) + qualifier.size, cell);
    if (!cell->hh.tbl) {
        free(cell);
        return NULL;
    }
    DL_APPEND(cell->directory->cells, cell);
    cell->directory->holds++;
    return cell;
}

void cell_collect(struct tree *tree, struct cell *cell)
{
    if (!cell || cell->sessions || cell->exceptions || cell->lock_holders || cell->waiters)
        return;
    HASH_DEL(tree->cells, cell);
    DL_DELETE(cell->directory->cells, cell);
    node_release(&tree->nodes, cell->directory);
    free(cell);
}
