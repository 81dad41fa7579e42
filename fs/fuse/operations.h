/* The binding's state, shared by the handlers of requests and by the code that mounts. */
#pragma once

#include "fs/fuse/loop.h"
#include "fs/tree.h"

struct server {
    struct kernel kernel;
    struct fuse_session *session;
    struct tree *tree;
    struct loop loop;
    bool mounted;
    atomic_uint protocol_minor; /* The kernel's. */
};

extern const struct fuse_lowlevel_ops operations;
