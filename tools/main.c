#include "region/cellfs.h"
#include "region/text/name.h"
#include "tools/commands.h"

#include <getopt.h>
#include <stdarg.h>
#include <stdio.h>

static const struct command {
    const char *name;
    const char *arguments;
    int (*run)(int argc, char **argv);
    const char *summary;
    const char *details;
} commands[] = {
    {"mount", "STORE MNT [-f] [-o OPTION,...]", run_mount, "Show a store's tables as files",
     "Makes the store and MNT if need be, and returns once the mount answers. Where an error\n"
     "code cannot explain a refusal, STORE/daemon.log does.\n"
     "\n"
     "  -f, --foreground   stay in the foreground, and log to standard error\n"
     "  -o memory=SIZE     the memory budget, such as 64M or 2G (default 512M, at least 16M)\n"
     "  -o ro              refuse all changes\n"
     "  -o history=no      list no name@timestamp siblings\n"
     "  -o allow_other     let other users in, as far as modes allow\n"
     "  -o uid=N,gid=N     the owner of directories (default: you)\n"
     "  -o dir_mode=MODE   their mode, in octal (default 755)\n"},
    {"umount", "MNT", run_umount, "Unmount, and wait until all is on disk",
     "Fails, and changes nothing, while a program is using the mount.\n"},
};

static const struct command *find_command(const char *name)
{
    for (size_t i = 0; name && i < COUNT_OF(commands); i++)
        if (!strcmp(commands[i].name, name))
            return &commands[i];
    return NULL;
}

int show_help(const char *name)
{
    const struct command *command = find_command(name);
    if (command) {
        printf("Usage: cellfs %s %s\n\n%s.\n%s", command->name, command->arguments,
               command->summary, command->details);
        return STATUS_OK;
    }
    printf("cellfs: HBase-style tables that you use as files\n\nUsage:\n");
    for (command = commands; command < commands + COUNT_OF(commands); command++)
        printf("  cellfs %-6s %-31s %s\n", command->name, command->arguments, command->summary);
    printf("  cellfs [COMMAND] --help, cellfs --version\n"
           "\n"
           "Example:\n"
           "  cellfs mount ~/store ~/db\n"
           "  mkdir -p ~/db/default/users/001/info       # namespace/table/row/family\n"
           "  echo Ada > ~/db/default/users/001/info/name\n"
           "  cellfs umount ~/db\n");
    return STATUS_OK;
}

int show_error(const failure *err)
{
    fprintf(stderr, "cellfs: %s\n", err->message[0] ? err->message : strerror(err->code));
    return STATUS_ERROR;
}

int show_misuse(const char *command, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    fputs("cellfs: ", stderr);
    vfprintf(stderr, format, args);
    va_end(args);
    fprintf(stderr, "\nTry 'cellfs %s%s--help'.\n", command, *command ? " " : "");
    return STATUS_ERROR;
}

int show_bad_option(const char *command, int option, char **argv)
{
    char letter[] = {'-', (char)optopt, '\0'};
    if (option == 'h')
        return show_help(command);
    return show_misuse(command, option == ':' ? "%s needs a value" : "unknown option '%s'",
                       shown(slice_of(optopt ? letter : argv[optind - 1])).text);
}

static int run(int argc, char **argv)
{
    if (argc < 2)
        return show_misuse("", "a command is missing");
    if (!strcmp(argv[1], "--help") || !strcmp(argv[1], "-h") || !strcmp(argv[1], "help"))
        return show_help(argv[2]);
    if (!strcmp(argv[1], "--version") || !strcmp(argv[1], "-V")) {
        puts("cellfs " CELLFS_VERSION);
        return STATUS_OK;
    }
    const struct command *command = find_command(argv[1]);
    if (!command)
        return show_misuse("", "unknown command '%s'", shown(slice_of(argv[1])).text);
    return command->run(argc - 1, argv + 1);
}

int main(int argc, char **argv)
{
    int status = run(argc, argv);
    if (fflush(stdout) == 0)
        return status;
    failure err;
    error_format_errno(&err, errno, "cannot write to standard output");
    return show_error(&err);
}
