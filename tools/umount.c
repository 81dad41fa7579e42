#include "tools/commands.h"
#include "tools/daemon_log.h"
#include "tools/mounts.h"

#include <getopt.h>
#include <unistd.h>

static int unmount(const char *given, failure *err)
{
    struct path mountpoint;
    struct path store;
    if (path_resolve(given, &mountpoint, err) < 0)
        return error_result(err);
    if (!mount_find(0, mountpoint.text, &store))
        return error_set(err, EINVAL, "%s is not a cellfs mount", given);
    if (mount_is_dead(mountpoint.text, store.text))
        return mount_remove(mountpoint.text, true, err);
    struct daemon daemon;
    int fd = daemon_find(store.text, &daemon);
    if (mount_remove(mountpoint.text, false, err) < 0) {
        if (fd >= 0)
            close(fd);
        return error_result(err);
    }
    if (fd < 0)
        return error_set(err, EIO, "%s is unmounted, but its daemon cannot be found to wait for",
                         given);
    enum daemon_end end = daemon_wait(fd);
    if (end == DAEMON_GOES_ON)
        return error_set(err, EBUSY,
                         "%s is unmounted, but process %d still serves the store: it has a bind "
                         "mount, or a mount in another namespace",
                         given, daemon.pid);
    if (end == DAEMON_FAILED)
        return error_set(err, EIO,
                         "%s is unmounted, but the store was not closed safely: see %s/%s", given,
                         store.text, DAEMON_LOG_NAME);
    return 0;
}

int run_umount(int argc, char **argv)
{
    static const struct option options[] = {{"help", no_argument, NULL, 'h'}, {0}};
    int option = getopt_long(argc, argv, ":h", options, NULL);
    if (option != -1)
        return show_bad_option("umount", option, argv);
    if (argc - optind != 1)
        return show_misuse("umount", "umount takes one mount point");
    failure err;
    return unmount(argv[optind], &err) < 0 ? show_error(&err) : STATUS_OK;
}
