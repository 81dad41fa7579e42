/* The kernel caches names, attributes, pages and listings for a day. These take them back when the
 * store changes in a way that the kernel did not see. All but the last two need the tree's lock. */
#pragma once

#include "fs/request.h"

/* The node's version is no longer that of its name. */
void invalidate_file(struct tree *tree, struct node *node);
/* The name is deleted or replaced. The kernel knows, since it asked for that. */
void invalidate_name(struct tree *tree, struct node *directory, const char *name);
/* Any version of the cell may have changed. `except` may be NULL. */
void invalidate_cell(struct tree *tree, struct node *family, slice qualifier, struct node *except);
/* Only makes the kernel ask again about the cell's plain name. */
void distrust_cell(struct tree *tree, struct node *family, slice qualifier, struct node *except);
void invalidate_listing(struct tree *tree, struct node *directory, bool kernel_knows);
/* After a change of schema. */
void invalidate_table(struct tree *tree, struct node *table);
/* Makes the kernel ask again for all attributes under `top`. */
void distrust_subtree(struct tree *tree, struct node *top);

/* Outside any request: drops the names that could not be dropped inside one. */
void drop_stale_entries(struct tree *tree, bool tell_kernel);
/* The store's watcher. */
void tree_hear_change(void *tree, const struct cellfs_change *change);
