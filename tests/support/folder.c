#include "tests/support/folder.h"

#include "tests/support/testing.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

struct path path_in(const char *folder, const char *name)
{
    struct path path;
    require(snprintf(path.text, sizeof path.text, "%s/%s", folder, name) < (int)sizeof path.text);
    return path;
}

static int open_path(const struct path *path, int flags)
{
    int fd = open(path->text, flags | O_CLOEXEC, 0600);
    if (fd < 0)
        fail_at(__FILE__, __LINE__, "%s: %s", path->text, strerror(errno));
    return fd;
}

static size_t size_of(const struct path *path)
{
    struct stat status;
    require(stat(path->text, &status) == 0);
    return (size_t)status.st_size;
}

typedef void visit_file(const struct path *file, const char *name, void *context);

static void for_each_file(const struct path *folder, const char *suffix, visit_file *visit,
                          void *context)
{
    struct dirent **entries;
    int count = scandir(folder->text, &entries, NULL, alphasort);
    require(count >= 0);
    for (int i = 0; i < count; i++) {
        const char *name = entries[i]->d_name;
        struct path file = path_in(folder->text, name);
        if (name[0] != '.' && slice_ends_with(slice_of(name), slice_of(suffix)))
            visit(&file, name, context);
        free(entries[i]);
    }
    free((void *)entries);
}

struct path folder_new(void)
{
    const char *parent = getenv("TMPDIR");
    struct path folder = path_in(parent && *parent ? parent : "/tmp", "cellfs-test-XXXXXX");
    require(mkdtemp(folder.text));
    return folder;
}

static void remove_file(const struct path *file, const char *name, void *context)
{
    (void)name;
    (void)context;
    require(unlink(file->text) == 0);
}

void folder_remove(const struct path *folder)
{
    for_each_file(folder, "", remove_file, NULL);
    require(rmdir(folder->text) == 0);
}

static void copy_file(const struct path *file, const char *name, void *context)
{
    const struct path *folder = context;
    struct path copy = path_in(folder->text, name);
    int from = open_path(file, O_RDONLY);
    int to = open_path(&copy, O_WRONLY | O_CREAT);
    for (ssize_t copied; (copied = sendfile(to, from, NULL, GIB));)
        require(copied > 0);
    close(from);
    close(to);
}

struct path folder_copy(const struct path *folder)
{
    struct path copy = folder_new();
    for_each_file(folder, "", copy_file, &copy);
    return copy;
}

static void count_file(const struct path *file, const char *name, void *context)
{
    (void)name;
    struct folder_files *files = context;
    files->count++;
    files->bytes += size_of(file);
    files->last = *file;
}

struct folder_files folder_files(const struct path *folder, const char *suffix)
{
    struct folder_files files = {0};
    for_each_file(folder, suffix, count_file, &files);
    return files;
}

uint64_t disk_find(const struct path *file, slice bytes)
{
    int fd = open_path(file, O_RDONLY);
    size_t size = size_of(file);
    uint8_t *contents = mmap(NULL, size, PROT_READ, MAP_SHARED, fd, 0);
    require(contents != MAP_FAILED);
    const uint8_t *found = memmem(contents, size, bytes.data, bytes.size);
    require(found);
    uint64_t offset = (uint64_t)(found - contents);
    munmap(contents, size);
    close(fd);
    return offset;
}

void disk_write(const struct path *file, uint64_t offset, slice bytes)
{
    int fd = open_path(file, O_WRONLY | O_CREAT);
    require(pwrite(fd, bytes.data, bytes.size, (off_t)offset) == (ssize_t)bytes.size);
    close(fd);
}

void disk_flip_bit(const struct path *file, uint64_t offset)
{
    int fd = open_path(file, O_RDONLY);
    uint8_t byte;
    require(pread(fd, &byte, 1, (off_t)offset) == 1);
    close(fd);
    byte ^= 1;
    disk_write(file, offset, slice_at(&byte, 1));
}
