/* A node lives until the kernel forgets it, and the kernel forgets only when its own memory is
 * short. So past the nodes' budget, a task asks it to forget those that were used least lately. */
#pragma once

#include "fs/request.h"

static inline bool nodes_over_budget(const struct tree *tree)
{
    return tree->nodes.bytes > tree->node_budget;
}

/* Under the lock. It starts a little early, so that listings seldom have to go without nodes. */
static inline void prune_if_due(struct tree *tree)
{
    if (tree->pruning || tree->nodes.bytes <= tree->node_budget / 8 * 7)
        return;
    tree->pruning = true;
    tree_wake(tree, &tree->pruner, 0);
}

int64_t prune_step(void *tree);
