#include "fs/prune.h"

#include "fs/invalidate.h"

#include <fcntl.h>
#include <glob.h>

enum { BUCKETS_PER_STEP = 4096, SUBTREE_MAX = 64 };

struct victim {
    uint64_t directory;
    char name[COMPONENT_MAX + 1];
};

/* The inode numbers of all working directories. Dropping one by name would break its getcwd. */
static void find_working_directories(struct buffer *numbers)
{
    glob_t links;
    if (glob("/proc/[0-9]*/cwd", GLOB_NOSORT, NULL, &links) != 0)
        return;
    for (size_t i = 0; i < links.gl_pathc; i++) {
        struct statx status;
        if (!statx(AT_FDCWD, links.gl_pathv[i], AT_STATX_DONT_SYNC, STATX_INO, &status))
            buffer_push(numbers, status.stx_ino);
    }
    globfree(&links);
}

static bool is_idle(const struct node *top, const struct buffer *working)
{
    size_t count = 0;
    for (const struct node *node = top; node; node = node_next_under(top, node)) {
        if (node->recently_used || node->unstored || node_is_open(node) || ++count > SUBTREE_MAX)
            return false;
        uint64_t number = working->size && !node_is_file(node) ? node_inode_number(node) : 0;
        if (number && memmem(working->data, working->size, &number, sizeof number))
            return false;
    }
    return true;
}

/* Children first, since the kernel keeps a directory while it has any. */
static void add_ids(struct node *node, struct buffer *ids)
{
    for (struct node *child = node->children; child; child = child->next)
        add_ids(child, ids);
    uint64_t id = node_id(node);
    buffer_push(ids, id);
    node->recently_used = true; /* If it stays, it gets another round. */
}

/* CLOCK, over the buckets. A whole row goes at once if it can. */
static void choose(struct tree *tree, const struct buffer *working, struct buffer *ids,
                   struct buffer *victims)
{
    for (size_t i = 0; i < BUCKETS_PER_STEP; i++) {
        tree->prune_hand = (tree->prune_hand + 1) % tree->nodes.bucket_count;
        for (struct node *node = tree->nodes.buckets[tree->prune_hand]; node;
             node = node->next_in_bucket) {
            if (node->recently_used || !node->lookups || node->kind <= KIND_TABLE ||
                !is_idle(node, working)) {
                node->recently_used = false;
                continue;
            }
            struct node *top = node;
            while (top->parent->kind > KIND_TABLE && is_idle(top->parent, working))
                top = top->parent;
            add_ids(top, ids);
            struct victim victim = {.directory = node_id(top->parent)};
            memcpy(victim.name, top->name, strlen(top->name) + 1);
            buffer_push(victims, victim);
        }
    }
}

int64_t prune_step(void *context)
{
    struct tree *tree = context;
    struct kernel *kernel = tree->kernel;
    drop_stale_entries(tree, true);
    pthread_mutex_lock(&tree->lock);
    bool due = tree->pruning = tree->pruning && tree->nodes.bytes > tree->node_budget / 4 * 3;
    pthread_mutex_unlock(&tree->lock);
    if (!due)
        return TASK_IDLE;

    bool by_name = !kernel->drop_unused(kernel, NULL, 0);
    struct buffer working = {0};
    struct buffer ids = {0};
    struct buffer victims = {0};
    if (by_name)
        find_working_directories(&working);
    pthread_mutex_lock(&tree->lock);
    size_t before = tree->nodes.count;
    choose(tree, &working, &ids, &victims);
    pthread_mutex_unlock(&tree->lock);
    if (!by_name)
        kernel->drop_unused(kernel, buffer_items(&ids, uint64_t), buffer_count(&ids, uint64_t));
    for (size_t i = 0; by_name && i < buffer_count(&victims, struct victim); i++) {
        const struct victim *victim = &buffer_items(&victims, struct victim)[i];
        kernel->drop_entry(kernel, victim->directory, victim->name);
    }
    buffer_free(&working);
    buffer_free(&ids);
    buffer_free(&victims);

    /* When the rest are all in use, asking again and again would only burn a core. */
    pthread_mutex_lock(&tree->lock);
    tree->fruitless_prunes = tree->nodes.count == before ? tree->fruitless_prunes + 1 : 0;
    bool stuck = tree->fruitless_prunes > 3 * (tree->nodes.bucket_count / BUCKETS_PER_STEP + 1);
    tree->pruning = !stuck;
    pthread_mutex_unlock(&tree->lock);
    return stuck ? TASK_IDLE : 0;
}
