#include "fs/fuse/loop.h"

#include "engine/base/clock.h"
#include "engine/base/executor.h"
#include "engine/base/stall.h"

#include <inttypes.h>
#include <linux/fuse.h>
#include <poll.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

/* Waking a sleeping core costs more than serving a request, so the hot thread polls for a moment
 * before it sleeps. Polls that find nothing are tried less and less. */
enum { POLL_NS = 50 * 1000, MISSES_FORGIVEN = 2, BACK_OFF_SHIFT_MAX = 6 };
enum { THREADS_MAX = 512, SPARE_MAX = 8 };

static void *run_thread(void *context);

/* Under the lock. If no thread can be had, the first to finish its request takes over. */
static int add_thread(struct loop *loop, failure *err)
{
    pthread_t thread;
    if (thread_start(&thread, "fuse", run_thread, loop, err) < 0)
        return error_result(err);
    pthread_detach(thread);
    loop->threads++;
    return 0;
}

struct turn {
    struct loop *loop;
    bool hot;
};

static void hand_over(void *context)
{
    struct turn *turn = context;
    struct loop *loop = turn->loop;
    failure ignored;
    turn->hot = false;
    pthread_mutex_lock(&loop->lock);
    loop->vacant = true;
    if (loop->spare)
        pthread_cond_signal(&loop->changed);
    else if (loop->threads < THREADS_MAX)
        add_thread(loop, &ignored);
    pthread_mutex_unlock(&loop->lock);
}

static int poll_briefly(struct loop *loop, struct fuse_buf *buffer)
{
    if (loop->polls_to_skip) {
        loop->polls_to_skip--;
        return -EAGAIN;
    }
    int size;
    for (int64_t until = monotonic_ns() + POLL_NS;
         (size = fuse_session_receive_buf(loop->session, buffer)) == -EAGAIN;) {
        if (monotonic_ns() < until)
            continue;
        if (++loop->misses > MISSES_FORGIVEN)
            loop->polls_to_skip =
                1U << MIN(loop->misses - MISSES_FORGIVEN, (unsigned)BACK_OFF_SHIFT_MAX);
        return size;
    }
    loop->misses = 0;
    return size;
}

/* False when the mount or the loop has ended. */
static bool receive(struct loop *loop, struct fuse_buf *buffer)
{
    int size = fuse_session_receive_buf(loop->session, buffer);
    if (size == -EAGAIN && loop->may_poll)
        size = poll_briefly(loop, buffer);
    while (size == -EAGAIN || size == -EINTR) {
        struct pollfd events[] = {{fuse_session_fd(loop->session), POLLIN, 0},
                                  {loop->ended_fd, POLLIN, 0}};
        poll(events, COUNT_OF(events), -1);
        size = events[1].revents ? 0 : fuse_session_receive_buf(loop->session, buffer);
    }
    return size > 0;
}

static void end(struct loop *loop)
{
    pthread_mutex_lock(&loop->lock);
    loop->ending = true;
    pthread_cond_broadcast(&loop->changed);
    pthread_mutex_unlock(&loop->lock);
    eventfd_write(loop->ended_fd, 1);
}

static void serve_while_hot(struct loop *loop, struct fuse_buf *buffer)
{
    for (struct turn turn = {loop, true}; turn.hot;) {
        if (loop->ending || !receive(loop, buffer)) {
            end(loop);
            return;
        }
        uint32_t opcode = ((const struct fuse_in_header *)buffer->mem)->opcode;
        atomic_fetch_add_explicit(&loop->requests[opcode < OPCODES_COUNTED ? opcode : 0], 1,
                                  memory_order_relaxed);
        stall_on_next(hand_over, &turn);
        fuse_session_process_buf(loop->session, buffer);
        stall_on_next(NULL, NULL);
    }
}

static void *run_thread(void *context)
{
    struct loop *loop = context;
    struct fuse_buf buffer = {0};
    pthread_mutex_lock(&loop->lock);
    while (!loop->ending && (loop->vacant || loop->spare < SPARE_MAX)) {
        if (loop->vacant) {
            loop->vacant = false;
            pthread_mutex_unlock(&loop->lock);
            serve_while_hot(loop, &buffer);
            pthread_mutex_lock(&loop->lock);
        } else {
            loop->spare++;
            pthread_cond_wait(&loop->changed, &loop->lock);
            loop->spare--;
        }
    }
    free(buffer.mem);
    if (!--loop->threads)
        pthread_cond_broadcast(&loop->changed);
    pthread_mutex_unlock(&loop->lock);
    return NULL;
}

int loop_start(struct loop *loop, struct fuse_session *session, failure *err)
{
    cpu_set_t cpus;
    int fd = fuse_session_fd(session);
    int ended_fd = eventfd(0, EFD_CLOEXEC);
    if (ended_fd < 0 || fcntl(fd, F_SETFL, fcntl(fd, F_GETFL) | O_NONBLOCK) < 0)
        return error_system(err, errno, "cannot set up /dev/fuse");
    *loop =
        (struct loop){.session = session,
                      .ended_fd = ended_fd,
                      /* With one core, polling only keeps the client from running. */
                      .may_poll = !sched_getaffinity(0, sizeof cpus, &cpus) && CPU_COUNT(&cpus) > 1,
                      .lock = PTHREAD_MUTEX_INITIALIZER,
                      .changed = PTHREAD_COND_INITIALIZER,
                      .vacant = true};
    pthread_mutex_lock(&loop->lock);
    int rc = add_thread(loop, err);
    pthread_mutex_unlock(&loop->lock);
    return rc;
}

void loop_stop(struct loop *loop)
{
    if (!loop->session)
        return;
    end(loop);
    pthread_mutex_lock(&loop->lock);
    while (loop->threads)
        pthread_cond_wait(&loop->changed, &loop->lock);
    pthread_mutex_unlock(&loop->lock);
    close(loop->ended_fd);
}

void loop_print_stats(struct loop *loop, struct buffer *out)
{
    static const char *const kinds[OPCODES_COUNTED] = {
        [FUSE_LOOKUP] = "lookup",   [FUSE_FORGET] = "forget",
        [FUSE_GETATTR] = "getattr", [FUSE_SETATTR] = "setattr",
        [FUSE_MKDIR] = "mkdir",     [FUSE_UNLINK] = "unlink",
        [FUSE_RMDIR] = "rmdir",     [FUSE_RENAME] = "rename",
        [FUSE_OPEN] = "open",       [FUSE_READ] = "read",
        [FUSE_WRITE] = "write",     [FUSE_STATFS] = "statfs",
        [FUSE_RELEASE] = "release", [FUSE_FSYNC] = "fsync",
        [FUSE_FLUSH] = "flush",     [FUSE_OPENDIR] = "opendir",
        [FUSE_READDIR] = "readdir", [FUSE_RELEASEDIR] = "releasedir",
        [FUSE_SETLK] = "setlk",     [FUSE_SETLKW] = "setlkw",
        [FUSE_CREATE] = "create",   [FUSE_BATCH_FORGET] = "batch_forget",
        [FUSE_RENAME2] = "rename2", [FUSE_READDIRPLUS] = "readdirplus",
    };
    uint64_t others = 0;
    buffer_printf(out, "# TYPE cellfs_fuse_requests_total counter\n");
    for (size_t opcode = 0; opcode < OPCODES_COUNTED; opcode++) {
        uint64_t count = loop->requests[opcode];
        if (kinds[opcode])
            buffer_printf(out, "cellfs_fuse_requests_total{kind=\"%s\"} %" PRIu64 "\n",
                          kinds[opcode], count);
        else
            others += count;
    }
    buffer_printf(out, "cellfs_fuse_requests_total{kind=\"other\"} %" PRIu64 "\n", others);
}
