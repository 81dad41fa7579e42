/* The daemon's log is its standard error: the terminal at first, and in the background a file in
 * the store. The file is set aside when it grows large, so the two together stay small. */
#pragma once

#include <pthread.h>

#define DAEMON_LOG_NAME "daemon.log"

struct daemon_log {
    pthread_mutex_t lock;
    int directory; /* The store's, or -1 while it is not logging there. */
};

void daemon_log_move_to(struct daemon_log *log, const char *store);
void daemon_log_write(void *log, const char *message); /* From any thread. */
