/* flock, by cell: the kernel's own is by node, and would stop excluding after one new version.
 * A waiter is only an entry in a queue, and is answered by whoever lets go. */
#include "fs/session.h"

#include <stdlib.h>
#include <sys/file.h>

struct waiter {
    void *token;
    open_file *file;
    struct cell *cell;
    bool alone;
    struct waiter *prev, *next;
};

static bool is_free(const struct cell *cell, bool alone)
{
    return !cell->lock_holders || (!alone && !cell->lock_holders->locked_alone);
}

static void let_go(open_file *file)
{
    // NOLINTNEXTLINE(clang-analyzer-core.NullDereference): it cannot see that the file is listed
    DL_DELETE2(file->locked->lock_holders, file, prev_holder, next_holder);
    file->locked = NULL;
}

/* Open, lock, read, write must start from what the last holder left. */
static int take(struct request *request, open_file *file, struct cell *cell, bool alone)
{
    struct kernel *kernel = request->tree->kernel;
    file->locked = cell;
    file->locked_alone = alone;
    DL_APPEND2(cell->lock_holders, file, prev_holder, next_holder);
    struct session *session = file->session;
    if (!session || session->starts_empty || session->cell != cell ||
        cell != cell_find(request->tree, &request->place))
        return 0;
    struct cellfs_version before = cellfs_draft_status(session->draft).version;
    int rc = UNLOCKED(request, cellfs_draft_refresh(session->draft, &request->err));
    struct cellfs_version after = cellfs_draft_status(session->draft).version;
    if (after.timestamp != before.timestamp || after.size != before.size) {
        session->kernel_misled = true;
        kernel->drop_attributes(kernel, node_id(session->node));
    }
    if (rc < 0)
        let_go(file);
    return rc;
}

static void answer(struct tree *tree, struct waiter *waiter, int code)
{
    waiter->cell->waiters--;
    tree->kernel->answer_waiter(tree->kernel, waiter->token, code);
    free(waiter);
}

static struct waiter *next_to_grant(const struct tree *tree, const struct cell *cell)
{
    struct waiter *waiter = cell->waiters ? tree->waiters : NULL;
    while (waiter && (waiter->cell != cell || !is_free(cell, waiter->alone)))
        waiter = waiter->next;
    return waiter;
}

void lock_release(struct request *request, open_file *file)
{
    struct tree *tree = request->tree;
    struct cell *cell = file->locked;
    if (!cell)
        return;
    let_go(file);
    for (struct waiter *waiter; (waiter = next_to_grant(tree, cell));) {
        DL_DELETE(tree->waiters, waiter);
        /* Two threads can wait on one open file. */
        int rc = waiter->file->locked ? 0 : take(request, waiter->file, cell, waiter->alone);
        answer(tree, waiter, -rc);
    }
    cell_collect(tree, cell);
}

static int lock(struct request *request, open_file *file, int operation, void *token)
{
    struct tree *tree = request->tree;
    bool alone = operation & LOCK_EX;
    if (file->locked && !(operation & LOCK_UN) && file->locked_alone == alone)
        return 0;
    /* As on Linux, changing a lock first gives it up. */
    int rc = file->locked && file->session ? session_publish(request, file->session) : 0;
    lock_release(request, file);
    if (rc < 0 || operation & LOCK_UN)
        return rc;

    struct cell *cell = cell_get(tree, &request->place);
    if (cell && is_free(cell, alone))
        return take(request, file, cell, alone);
    if (cell && (operation & LOCK_NB || tree->kernel->interrupted(tree->kernel, token)))
        return request_refuse(request, operation & LOCK_NB ? EWOULDBLOCK : EINTR);
    struct waiter *waiter = cell ? malloc(sizeof *waiter) : NULL;
    if (!waiter)
        return error_memory(&request->err);
    *waiter = (struct waiter){.token = token, .file = file, .cell = cell, .alone = alone};
    DL_APPEND(tree->waiters, waiter);
    cell->waiters++;
    return 1;
}

int tree_flock(struct tree *tree, open_file *file, int operation, void *waiter)
{
    struct request request;
    request_begin(&request, tree, NO_CALLER);
    int rc = request_at_node(&request, file->node);
    return request_end(&request, rc < 0 ? rc : lock(&request, file, operation, waiter));
}

void tree_flock_interrupt(struct tree *tree, void *token)
{
    pthread_mutex_lock(&tree->lock);
    struct waiter *waiter = tree->waiters;
    while (waiter && waiter->token != token)
        waiter = waiter->next;
    if (waiter) {
        DL_DELETE(tree->waiters, waiter);
        answer(tree, waiter, EINTR);
    }
    pthread_mutex_unlock(&tree->lock);
}

void locks_abandon(struct tree *tree)
{
    for (struct waiter *waiter; (waiter = tree->waiters);) {
        DL_DELETE(tree->waiters, waiter);
        answer(tree, waiter, ENOTCONN);
    }
}
