/* The subcommands. Each gets its own arguments, its name first, and returns the exit status. */
#pragma once

#include "engine/base/error.h"

enum { STATUS_OK = 0, STATUS_ERROR = 2 };

int run_mount(int argc, char **argv);
int run_umount(int argc, char **argv);

/* These print, and return the status to end with. */
int show_help(const char *command);
int show_error(const failure *err);
int show_misuse(const char *command, const char *format, ...) PRINTF_LIKE(2);
/* For the result of getopt_long, when that is no option of the command's own. */
int show_bad_option(const char *command, int option, char **argv);
