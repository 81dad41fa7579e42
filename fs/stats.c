/* .stats, in Prometheus's text format. */
#include "fs/lookup.h"

#include <inttypes.h>

int stats_read(struct request *request, struct cellfs_version *version, struct cellfs_value **value)
{
    struct tree *tree = request->tree;
    struct cellfs_usage usage;
    if (UNLOCKED(request, cellfs_usage(tree->store, &usage, &request->err)) < 0)
        return error_result(&request->err);
    const struct {
        const char *name;
        uint64_t value;
    } metrics[] = {
        {"memstore_bytes", usage.memstore_bytes},
        {"cache_bytes", usage.cache_bytes},
        {"log_bytes", usage.log_bytes},
        {"node_bytes", tree->nodes.bytes},
        {"nodes", tree->nodes.count},
        {"flushes_total", usage.flushes},
        {"compactions_total", usage.compactions},
        {"write_stalls_total", usage.stalls},
    };
    struct buffer text = {0};
    for (size_t i = 0; i < COUNT_OF(metrics); i++) {
        bool counts = slice_ends_with(slice_of(metrics[i].name), slice_of("_total"));
        buffer_printf(&text, "# TYPE cellfs_%s %s\ncellfs_%s %" PRIu64 "\n", metrics[i].name,
                      counts ? "counter" : "gauge", metrics[i].name, metrics[i].value);
    }
    tree->kernel->print_stats(tree->kernel, &text);
    *value = text.failed ? NULL : cellfs_value_new(buffer_slice(&text));
    *version =
        (struct cellfs_version){tree_now(tree), INT64_MAX, text.size, tree->options.directories};
    version->access.mode = 0444;
    buffer_free(&text);
    return *value ? 0 : error_memory(&request->err);
}
