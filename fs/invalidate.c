#include "fs/invalidate.h"

#include <stdlib.h>

struct stale_entry {
    struct stale_entry *next;
    struct node *directory;
    char name[];
};

static void distrust(struct tree *tree, struct node *node)
{
    if (!node->lookups)
        return;
    /* Without attributes the kernel asks again, and an outdated node answers ESTALE. That fails for
     * one that is open, and for one whose lookup is still on its way, so their names must go. */
    if (tree->kernel->drop_attributes(tree->kernel, node_id(node)) &&
        !(node_is_file(node) && node->use && node->use->readers))
        return;
    size_t size = strlen(node->name) + 1;
    struct stale_entry *entry = malloc(sizeof *entry + size);
    if (!entry)
        return;
    entry->directory = node->parent;
    entry->directory->holds++;
    memcpy(entry->name, node->name, size);
    LL_PREPEND(tree->stale_entries, entry);
    tree_wake(tree, &tree->pruner, 0);
}

void drop_stale_entries(struct tree *tree, bool tell_kernel)
{
    pthread_mutex_lock(&tree->lock);
    for (struct stale_entry *entry; (entry = tree->stale_entries);) {
        tree->stale_entries = entry->next;
        uint64_t directory = node_id(entry->directory);
        pthread_mutex_unlock(&tree->lock);
        if (tell_kernel)
            tree->kernel->drop_entry(tree->kernel, directory, entry->name);
        pthread_mutex_lock(&tree->lock);
        node_release(&tree->nodes, entry->directory);
        free(entry);
    }
    pthread_mutex_unlock(&tree->lock);
}

void invalidate_file(struct tree *tree, struct node *node)
{
    if (node->shared)
        distrust(tree, node);
    node->outdated = true;
    if (!node_session(node))
        node->shared = false;
}

void invalidate_name(struct tree *tree, struct node *directory, const char *name)
{
    for (struct node *top; (top = node_next_named(&tree->nodes, directory, name, NULL));) {
        top->holds++;
        for (struct node *node = top, *next; node; node = next) {
            node->gone = node->outdated = true;
            node->shared = false;
            node->holds++;
            node_set_unstored(&tree->nodes, node, false);
            if ((next = node_next_under(top, node)))
                next->holds++;
            node_release(&tree->nodes, node);
            if (next)
                next->holds--;
        }
        node_release(&tree->nodes, top);
    }
}

void invalidate_listing(struct tree *tree, struct node *directory, bool kernel_knows)
{
    /* The next opendir drops the cache. Only a rewind of one that is open could still read it. */
    if (directory->cache_filled && directory->listings && !kernel_knows)
        tree->kernel->drop_listing(tree->kernel, node_id(directory));
    directory->cache_filled = false;
}

static void for_plain_name(struct tree *tree, struct node *family, slice qualifier,
                           struct node *except, void (*act)(struct tree *, struct node *))
{
    struct buffer name = {0};
    struct component last;
    name_escape(qualifier, ROLE_QUALIFIER, &name);
    struct node *directory = follow_pieces(&tree->nodes, family, buffer_slice(&name), &last);
    struct node *node = NULL;
    while (!last.is_piece && (node = node_next_named(&tree->nodes, directory, last.text, node)))
        if (node != except)
            act(tree, node);
    for (node = family; name.failed && node; node = node_next_under(family, node))
        if (node_is_file(node) && node != except)
            act(tree, node);
    buffer_free(&name);
}

void invalidate_cell(struct tree *tree, struct node *family, slice qualifier, struct node *except)
{
    for_plain_name(tree, family, qualifier, except, invalidate_file);
    invalidate_listing(tree, family, false);
    if (!family->kept)
        invalidate_listing(tree, family->parent, false);
}

static void distrust_if_shared(struct tree *tree, struct node *node)
{
    if (node->shared)
        distrust(tree, node);
}

void distrust_cell(struct tree *tree, struct node *family, slice qualifier, struct node *except)
{
    for_plain_name(tree, family, qualifier, except, distrust_if_shared);
}

void distrust_subtree(struct tree *tree, struct node *top)
{
    for (struct node *node = top; node; node = node_next_under(top, node)) {
        if (node->lookups)
            tree->kernel->drop_attributes(tree->kernel, node_id(node));
        if (!node_is_file(node))
            invalidate_listing(tree, node, false);
    }
}

static void doubt_directory(struct tree *tree, struct node *directory)
{
    directory->kept = false;
    directory->outdated = true;
    if (directory->lookups)
        tree->kernel->drop_attributes(tree->kernel, node_id(directory));
    invalidate_listing(tree, directory, false);
}

static void invalidate_subtree(struct tree *tree, struct node *top)
{
    for (struct node *node = top; node; node = node_next_under(top, node)) {
        if (!node_is_file(node))
            doubt_directory(tree, node);
        else if (node->kind != KIND_SCRATCH)
            invalidate_file(tree, node);
    }
}

void invalidate_table(struct tree *tree, struct node *table)
{
    /* Only a TTL can change what a plain name shows. */
    if (table_expires(table->table))
        invalidate_subtree(tree, table);
    for (struct node *node = table; node; node = node_next_under(table, node))
        if (!node_is_file(node))
            invalidate_listing(tree, node, false);
}

/* Steps to a child. If it has no node, *at stays, and claiming the name waits for its lookup. */
static bool descend(struct request *request, struct node **at, const char *name, bool last)
{
    struct nodes *nodes = &request->tree->nodes;
    struct node *child = node_find_shared(nodes, *at, name);
    if (!child || last) {
        request_unclaim(request);
        request_claim(request, claim_of_name(*at, name, true), (struct claim){0});
        child = node_find_shared(nodes, *at, name);
    }
    if (child) {
        child->holds++;
        node_release(nodes, *at);
        *at = child;
    }
    return child != NULL;
}

static bool descend_to_row(struct request *request, struct node **at, slice row, bool last)
{
    struct buffer name = {0};
    name_escape(row, ROLE_ROW, &name);
    bool found = true;
    for (slice rest = buffer_slice(&name); found && rest.size;) {
        struct component component = cut_name(&rest);
        found = descend(request, at, component.text, last && !rest.size);
    }
    buffer_free(&name);
    return found;
}

static void apply_change(struct request *request, struct node **at,
                         const struct cellfs_change *change)
{
    struct tree *tree = request->tree;
    enum cellfs_extent extent = change->extent;
    if (!descend(request, at, change->space, extent == CELLFS_CHANGED_NAMESPACE) ||
        (extent >= CELLFS_CHANGED_TABLE &&
         !descend(request, at, change->table, extent == CELLFS_CHANGED_TABLE)) ||
        (extent >= CELLFS_CHANGED_ROW &&
         !descend_to_row(request, at, change->key.row, extent == CELLFS_CHANGED_ROW)) ||
        (extent == CELLFS_CHANGED_CELL && !descend(request, at, change->key.family, true))) {
        invalidate_listing(tree, *at, false);
    } else if ((*at)->kind != KIND_FAMILY) {
        invalidate_subtree(tree, *at);
    } else {
        invalidate_cell(tree, *at, change->key.qualifier, NULL);
        for (struct node *node = *at; node->kind >= KIND_ROW && !node->kept; node = node->parent)
            doubt_directory(tree, node);
    }
}

void tree_hear_change(void *context, const struct cellfs_change *change)
{
    struct tree *tree = context;
    if (request_under_way())
        return;
    struct request request;
    request_begin(&request, tree, NO_CALLER);
    struct node *at = tree->nodes.root;
    at->holds++;
    apply_change(&request, &at, change);
    node_release(&tree->nodes, at);
    request_end(&request, 0);
    drop_stale_entries(tree, true);
}
