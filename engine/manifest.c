#include "engine/manifest.h"

uint64_t manifest_covers(const struct manifest *manifest, const struct stack *stack)
{
    size_t at = stack_first_memstore(stack);
    return at < layer_count(stack) ? layer_at(stack, at)->memstore->first_sequence - 1
                                   : manifest->sequence;
}

static void encode_stack(const struct manifest *manifest, const struct stack *stack,
                         struct buffer *out)
{
    size_t listed = stack_first_memstore(stack);
    buffer_put_sized(out, stack->bounds.end);
    buffer_put_varint(out, manifest_covers(manifest, stack));
    buffer_put_varint(out, listed);
    for (size_t i = 0; i < listed; i++) {
        const struct layer *layer = layer_at(stack, i);
        buffer_put_varint(out, layer->kind);
        buffer_put_sized(out, layer->bounds.start);
        buffer_put_sized(out, layer->bounds.end);
        if (layer->kind == LAYER_FILE)
            storefile_encode(layer->storefile, out);
        else
            limits_encode(&layer->limits, out);
    }
}

static void encode(const struct manifest *manifest, struct buffer *out)
{
    buffer_put_varint(out, manifest->sequence);
    buffer_put_varint(out, (uint64_t)manifest->clock_ms);
    buffer_put_varint(out, manifest->first_log);
    buffer_put_varint(out, manifest->last_file_number);
    buffer_put_varint(out, manifest->last_keyspace);
    buffer_put_varint(out, keyspace_count(manifest->layout));
    for (struct stack_walk at = {.layout = manifest->layout}; stack_walk_next(&at);) {
        if (at.next_stack == 1) {
            buffer_put_varint(out, at.keyspace->id);
            settings_encode(&at.keyspace->settings, out);
        }
        encode_stack(manifest, at.stack, out);
    }
}

static int replace(struct io *io, slice contents)
{
    int fd = io->open(io, MANIFEST_DRAFT_NAME, IO_CREATE);
    if (fd < 0)
        return fd;
    int rc = io->write(io, fd, contents, 0);
    if (rc == 0)
        rc = io->sync(io, fd);
    io->close(io, fd);
    if (rc == 0)
        rc = io->rename(io, MANIFEST_DRAFT_NAME, MANIFEST_NAME);
    if (rc < 0)
        io->remove(io, MANIFEST_DRAFT_NAME);
    return rc;
}

int manifest_write(const struct manifest *manifest, struct io *io, failure *err)
{
    uint8_t header[HEADER_SIZE];
    header_fill(header, FILE_MANIFEST);
    struct buffer payload = {0};
    struct buffer contents = {0};
    encode(manifest, &payload);
    buffer_put(&contents, slice_at(header, sizeof header));
    frame_put(&contents, buffer_slice(&payload), false, 0);
    int rc = payload.failed || contents.failed ? -ENOMEM : replace(io, buffer_slice(&contents));
    buffer_free(&payload);
    buffer_free(&contents);
    return rc < 0 ? error_system(err, -rc, "cannot write the manifest") : 0;
}

static int malformed(failure *err)
{
    return error_set(err, EIO, "malformed");
}

static int decode_layer(struct stack *stack, struct files *files, struct reader *reader,
                        failure *err)
{
    uint64_t kind = read_varint(reader);
    struct layer like = {.kind = kind == LAYER_FILE ? LAYER_FILE : LAYER_BARRIER};
    like.bounds.start = read_sized(reader);
    like.bounds.end = read_sized(reader);
    if (kind != like.kind)
        return malformed(err);
    if (kind == LAYER_BARRIER)
        like.limits = limits_decode(reader);
    else if (storefile_decode(files, reader, &like.storefile, err) < 0)
        return error_result(err);
    bool added = stack_insert(stack, layer_count(stack), layer_new(&like));
    if (kind == LAYER_FILE)
        storefile_unref(like.storefile);
    return added ? 0 : error_memory(err);
}

/* Each stack gives its end. The last one has none. */
static int decode_stacks(struct keyspace *keyspace, struct files *files, struct reader *reader,
                         failure *err)
{
    struct bounds bounds = {0};
    do {
        bounds = (struct bounds){bounds.end, read_sized(reader)};
        if (bounds_empty(bounds))
            return malformed(err);
        struct stack *stack = stack_new(bounds);
        if (!keyspace_insert(keyspace, stack_count(keyspace), stack))
            return error_memory(err);
        stack->replay_after = read_varint(reader);
        for (size_t layers = read_count(reader); layers; layers--)
            if (decode_layer(stack, files, reader, err) < 0)
                return error_result(err);
    } while (bounds.end.size);
    return 0;
}

static int decode(struct manifest *manifest, struct files *files, slice contents, failure *err)
{
    slice frame = slice_from(contents, HEADER_SIZE);
    size_t size;
    if (header_check(contents, FILE_MANIFEST, err) < 0 || frame_check(frame, 0, &size, err) < 0)
        return error_result(err);
    struct reader reader = reader_of(slice_from(frame, FRAME_OVERHEAD));
    manifest->sequence = read_varint(&reader);
    manifest->clock_ms = (int64_t)(read_varint(&reader) & INT64_MAX);
    manifest->first_log = read_varint(&reader);
    manifest->last_file_number = read_varint(&reader);
    manifest->last_keyspace = read_varint(&reader);
    for (size_t count = read_count(&reader); count; count--) {
        uint64_t id = read_varint(&reader);
        struct settings settings = settings_decode(&reader);
        if (layout_find(manifest->layout, id))
            return malformed(err);
        struct keyspace *keyspace = keyspace_new(id, &settings);
        if (!layout_add(&manifest->layout, keyspace))
            return error_memory(err);
        if (decode_stacks(keyspace, files, &reader, err) < 0)
            return error_result(err);
    }
    return reader.failed || reader.left ? malformed(err) : 0;
}

int manifest_read(struct manifest *manifest, struct files *files, failure *err)
{
    *manifest = (struct manifest){.layout = layout_new()};
    if (!manifest->layout)
        return error_memory(err);
    struct buffer contents = {0};
    int rc = file_read_whole(files_io(files), MANIFEST_NAME, &contents, err);
    if (rc == 0 && decode(manifest, files, buffer_slice(&contents), err) < 0)
        rc = error_prefix(err, MANIFEST_NAME);
    buffer_free(&contents);
    return rc;
}
