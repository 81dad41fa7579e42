/* `cellfs mount`: the checks before it, and the daemon's life. */
#include "fs/fuse/server.h"
#include "tools/commands.h"
#include "tools/daemon_log.h"
#include "tools/mount_options.h"
#include "tools/mounts.h"

#include <fcntl.h>
#include <getopt.h>
#include <malloc.h>
#include <poll.h>
#include <signal.h>
#include <sys/signalfd.h>
#include <sys/vfs.h>
#include <unistd.h>

enum { TREE_SHARE = 8, LOCK_RETRY_MS = 10, LOCK_PATIENCE_MS = 60 * 1000 };

struct mount {
    struct path store, mountpoint;
    struct mount_options options;
    struct daemon_log log;
    int mounted_fd; /* STORE/mounted */
    int ready_fd;   /* To the command that waits for a daemon in the background, or -1. */
};

static bool lies_in(const char *path, const char *directory)
{
    size_t size = directory[1] ? strlen(directory) : 0;
    return !strncmp(path, directory, size) && (!path[size] || path[size] == '/');
}

static int check_fuse(failure *err)
{
    if (access("/dev/fuse", R_OK | W_OK) == 0)
        return 0;
    if (errno == ENOENT)
        return error_set(err, ENOENT,
                         "there is no /dev/fuse: run 'modprobe fuse', or start the container with "
                         "'--device /dev/fuse --cap-add SYS_ADMIN'");
    return error_system(err, errno, "cannot use /dev/fuse, whose usual mode is 666");
}

static int clear_mountpoint(const struct mount *mount, failure *err)
{
    const char *mountpoint = mount->mountpoint.text;
    if (lies_in(mount->store.text, mountpoint) || lies_in(mountpoint, mount->store.text))
        return error_set(err, EINVAL,
                         "the store and the mount point must not lie one in the other");
    struct path other;
    if (mount_find(0, mountpoint, &other)) {
        if (!mount_is_dead(mountpoint, other.text))
            return error_set(err, EBUSY, "%s is already mounted on %s", other.text, mountpoint);
        if (mount_remove(mountpoint, true, err) < 0)
            return error_result(err);
    }
    struct stat status;
    if (stat(mountpoint, &status) == 0 && !S_ISDIR(status.st_mode))
        return error_set(err, ENOTDIR, "%s is not a directory", mountpoint);
    return 0;
}

/* A daemon that has been unmounted or killed needs a moment to let go of the store. */
static int open_store(struct mount *mount, struct cellfs **store, failure *err)
{
    size_t memory_bytes = mount->options.memory_bytes;
    struct cellfs_options options = {.memory_bytes = memory_bytes - memory_bytes / TREE_SHARE,
                                     .create = !mount->options.read_only,
                                     .report = daemon_log_write,
                                     .report_context = &mount->log};
    for (int waited_ms = 0;; waited_ms += LOCK_RETRY_MS) {
        int rc = cellfs_open(mount->store.text, &options, store, err);
        if (rc != -EBUSY)
            return rc;
        struct daemon other;
        int fd = daemon_find(mount->store.text, &other);
        if (fd >= 0)
            close(fd);
        bool mounted = other.pid && !other.exiting &&
                       mount_find(other.pid, other.mountpoint.text, NULL) &&
                       !mount_is_dead(other.mountpoint.text, mount->store.text);
        if (mounted || (other.pid && waited_ms >= LOCK_PATIENCE_MS))
            return error_set(err, EBUSY, "%s is %s on %s, by process %d", mount->store.text,
                             mounted ? "already mounted" : "still in use since it was mounted",
                             other.mountpoint.text, other.pid);
        if (waited_ms >= LOCK_PATIENCE_MS)
            return rc;
        poll(NULL, 0, LOCK_RETRY_MS);
    }
}

static void detach_from_caller(struct mount *mount)
{
    daemon_log_move_to(&mount->log, mount->store.text);
    int nowhere = open("/dev/null", O_RDWR);
    if (nowhere > STDERR_FILENO) {
        dup2(nowhere, STDIN_FILENO);
        dup2(nowhere, STDOUT_FILENO);
        close(nowhere);
    }
    if (write(mount->ready_fd, "", 1) < 0)
        daemon_log_write(&mount->log, "the mount command has gone");
    close(mount->ready_fd);
}

static int serve(struct mount *mount, struct cellfs *store, int signal_fd, failure *err)
{
    const struct mount_options *given = &mount->options;
    struct server_options options = {
        .source = mount->store.text,
        .mountpoint = mount->mountpoint.text,
        .read_only = given->read_only,
        .tree = {.memory_bytes = given->memory_bytes / TREE_SHARE,
                 .list_siblings = given->list_siblings,
                 .allow_other = given->allow_other,
                 .directories = given->directories,
                 .env = {NULL, system_clock(), thread_executor(), daemon_log_write, &mount->log}},
    };
    struct server *server;
    if (io_make_directory(options.mountpoint, 0700, err) < 0 ||
        server_start(store, &options, &server, err) < 0)
        return error_result(err);
    if (mount->ready_fd >= 0)
        detach_from_caller(mount);
    struct pollfd endings[] = {{signal_fd, POLLIN, 0}, {server_ended_fd(server), POLLIN, 0}};
    while (poll(endings, COUNT_OF(endings), -1) < 0 && errno == EINTR)
        continue;
    daemon_report_closing(mount->mounted_fd);
    server_stop(server);
    return 0;
}

static int run_daemon(struct mount *mount)
{
    /* With a heap for each thread, memory that one has freed would be of no use to the others. */
    mallopt(M_ARENA_MAX, 1);
    mallopt(M_MMAP_THRESHOLD, MIB);
    mallopt(M_TRIM_THRESHOLD, 4 * MIB);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);

    failure err;
    struct cellfs *store = NULL;
    if (chdir("/") < 0)
        error_format_errno(&err, errno, "cannot leave the working directory");
    else
        open_store(mount, &store, &err);
    if (!store)
        return show_error(&err);
    sigset_t endings;
    sigemptyset(&endings);
    sigaddset(&endings, SIGTERM);
    sigaddset(&endings, SIGINT);
    sigaddset(&endings, SIGHUP);
    sigprocmask(SIG_BLOCK, &endings, NULL);

    mount->mounted_fd = daemon_announce(mount->store.text, mount->mountpoint.text);
    int status = serve(mount, store, signalfd(-1, &endings, SFD_CLOEXEC), &err) < 0
                     ? show_error(&err)
                     : STATUS_OK;
    if (cellfs_close(store, &err) < 0)
        return show_error(&err);
    daemon_report_closed(mount->mounted_fd);
    return status;
}

static int run_in_background(struct mount *mount)
{
    enum { READY_FD = STDERR_FILENO + 1 };
    failure err;
    int ready[2];
    pid_t child = pipe(ready) < 0 ? -1 : fork();
    if (child < 0) {
        error_format_errno(&err, errno, "cannot start the daemon");
        return show_error(&err);
    }
    if (!child) {
        /* It must not keep the caller's files open: they may be locks, or in another mount. */
        mount->ready_fd = dup2(ready[1], READY_FD);
        fcntl(READY_FD, F_SETFD, FD_CLOEXEC);
        closefrom(READY_FD + 1);
        setsid();
        return run_daemon(mount);
    }
    close(ready[1]);
    char byte;
    if (read(ready[0], &byte, 1) != 1)
        return STATUS_ERROR; /* The daemon has said why. */
    struct statfs status;
    if (statfs(mount->mountpoint.text, &status) == 0)
        return STATUS_OK;
    error_format_errno(&err, errno, "%s does not answer", mount->mountpoint.text);
    return show_error(&err);
}

int run_mount(int argc, char **argv)
{
    static const struct option options[] = {{"foreground", no_argument, NULL, 'f'},
                                            {"options", required_argument, NULL, 'o'},
                                            {"help", no_argument, NULL, 'h'},
                                            {0}};
    struct mount mount = {
        .options = mount_options_default(), .log = {PTHREAD_MUTEX_INITIALIZER, -1}, .ready_fd = -1};
    bool foreground = false;
    failure err;
    for (int option; (option = getopt_long(argc, argv, ":fo:h", options, NULL)) != -1;) {
        if (option == 'f')
            foreground = true;
        else if (option != 'o')
            return show_bad_option("mount", option, argv);
        else if (mount_options_parse(&mount.options, optarg, &err) < 0)
            return show_misuse("mount", "%s", err.message);
    }
    if (argc - optind != 2)
        return show_misuse("mount", "mount takes a store and a mount point");
    if (check_fuse(&err) < 0 || path_resolve(argv[optind], &mount.store, &err) < 0 ||
        path_resolve(argv[optind + 1], &mount.mountpoint, &err) < 0 ||
        clear_mountpoint(&mount, &err) < 0)
        return show_error(&err);
    return foreground ? run_daemon(&mount) : run_in_background(&mount);
}
