/* The words after `mount -o`. */
#pragma once

#include "engine/base/error.h"

#include <stdbool.h>

struct mount_options {
    size_t memory_bytes;
    bool read_only;
    bool allow_other;
    bool list_siblings;
    struct cellfs_access directories;
};

struct mount_options mount_options_default(void);
/* Takes a list with commas, which it cuts up. */
int mount_options_parse(struct mount_options *options, char *list, failure *err);
