/* Buffered writing of one staged file. */
#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "base/staging_state.h"

enum {
    /* Every write but the last is one full buffer. The kernel takes whole, aligned pieces from the processor's cache
     * far faster than it takes the odd ranges of a mapped file, so the extra copy saves time. */
    BUFFER_SIZE = 1 << 18,
    WRITEBACK_SIZE = 1 << 21,
    PIECE_SIZE = 1 << 22, /* of a mapped source, that is resident at a time */
    LEAST_DROPPED_SIZE = 1 << 16,
};

static void close_descriptor(void *resource)
{
    StagedFile *file = resource;
    if (close(file->descriptor) != 0 && !file->error)
        file->error = errno;
}

Status staged_file_open(Diag *diag, StagedFile *file, mode_t mode)
{
    file->while_open = arena_create(file->staging->arena);
    file->buffer = arena_buffer(file->while_open, BUFFER_SIZE);
    file->descriptor = open(file->path.staged, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    if (file->descriptor < 0)
        return fail_to(diag, "write", file->path.final, errno);
    arena_defer(file->while_open, close_descriptor, file);
    return STATUS_OK;
}

const char *staged_file_name(const StagedFile *file)
{
    return path_name(file->path.final);
}

/* Lets the disk work while we go on, so that the commit has little to wait for. */
static void start_writeback(StagedFile *file)
{
    sync_file_range(file->descriptor, file->sent_to_disk, file->written - file->sent_to_disk, SYNC_FILE_RANGE_WRITE);
    file->sent_to_disk = file->written;
}

static void flush(StagedFile *file)
{
    for (size_t done = 0; done < file->buffered && !file->error;) {
        ssize_t count = write(file->descriptor, file->buffer + done, file->buffered - done);
        if (count >= 0)
            done += (size_t)count;
        else if (errno != EINTR)
            file->error = errno;
    }
    file->written += (int64_t)file->buffered;
    file->buffered = 0;
    if (file->written - file->sent_to_disk >= WRITEBACK_SIZE)
        start_writeback(file);
    Progress progress = file->staging->progress;
    if (!file->error && progress.report &&
        !progress.report(progress.context, "writing", file->staging->bytes + file->written, 0))
        file->error = ECANCELED;
}

static void append(StagedFile *file, const uint8_t *bytes, size_t size)
{
    while (size && !file->error) {
        size_t room = BUFFER_SIZE - file->buffered;
        size_t count = size < room ? size : room;
        memcpy(file->buffer + file->buffered, bytes, count);
        file->buffered += count;
        bytes += count;
        size -= count;
        if (file->buffered == BUFFER_SIZE)
            flush(file);
    }
}

void staged_file_write(StagedFile *file, const void *bytes, size_t size)
{
    for (size_t done = 0; done < size && !file->error; done += PIECE_SIZE) {
        const uint8_t *piece = (const uint8_t *)bytes + done;
        size_t count = size - done < PIECE_SIZE ? size - done : PIECE_SIZE;
        append(file, piece, count);
        if (file->sources && count >= LEAST_DROPPED_SIZE)
            file_drop_pages(file->sources, piece, count);
    }
}

int64_t staged_file_size(const StagedFile *file)
{
    return file->written + (int64_t)file->buffered;
}

Status staged_file_close(Diag *diag, StagedFile *file)
{
    flush(file);
    start_writeback(file);
    arena_destroy(file->while_open);
    file->staging->bytes += file->written;
    if (file->error == ECANCELED)
        return FAIL(diag, STATUS_CANCELLED, "interrupted");
    return file->error ? fail_to(diag, "write", file->path.final, file->error) : STATUS_OK;
}
