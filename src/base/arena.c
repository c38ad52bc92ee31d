#include "base/arena.h"

#include <assert.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include <sanitizer/asan_interface.h>

enum {
    FIRST_BLOCK_SIZE = 4096,
    LARGEST_SMALL_BLOCK_SIZE = 1 << 17,
    HUGE_PAGE_SIZE = 1 << 21,
    LARGEST_BLOCK_SIZE = 1 << 25,
    LARGEST_RECYCLED_SIZE = 1 << 23,
    SCALAR_ALIGNMENT = 8,
    BUFFER_ALIGNMENT = 64,
#ifdef __SANITIZE_ADDRESS__
    GAP = 16, /* poisoned bytes after each allocation, so that ASan sees overruns */
#else
    GAP = 0,
#endif
};

typedef struct Block {
    struct Block *next;
    size_t size;
    char bytes[];
} Block;

typedef struct Deferred {
    struct Deferred *next;
    void (*release)(void *resource);
    void *resource;
} Deferred;

struct Arena {
    Arena *root, *parent, *first_child, *previous, *next;
    jmp_buf *escape; /* on the root only */
    Block *blocks;   /* the first is being filled */
    Block *large;    /* allocations that have a block to themselves */
    size_t used;
    Deferred *deferred;
};

static _Noreturn void escape(Arena *arena)
{
    assert(arena->root->escape);
    longjmp(*arena->root->escape, 1);
}

Arena *arena_create_root(void)
{
    Arena *arena = calloc(1, sizeof *arena);
    if (arena)
        arena->root = arena;
    return arena;
}

static void attach(Arena *arena, Arena *parent)
{
    arena->root = parent->root;
    arena->parent = parent;
    arena->next = parent->first_child;
    if (arena->next)
        arena->next->previous = arena;
    parent->first_child = arena;
}

static void detach(Arena *arena)
{
    if (arena->previous)
        arena->previous->next = arena->next;
    else if (arena->parent)
        arena->parent->first_child = arena->next;
    if (arena->next)
        arena->next->previous = arena->previous;
    arena->root = arena;
    arena->parent = arena->previous = arena->next = NULL;
}

Arena *arena_create(Arena *parent)
{
    Arena *arena = calloc(1, sizeof *arena);
    if (!arena)
        escape(parent);
    attach(arena, parent);
    return arena;
}

static void free_blocks(Block *block)
{
    while (block) {
        Block *next = block->next;
        free(block);
        block = next;
    }
}

void arena_clear(Arena *arena)
{
    for (Arena *child = arena->first_child, *next; child; child = next) {
        next = child->next;
        arena_destroy(child);
    }
    for (const Deferred *call = arena->deferred; call; call = call->next)
        call->release(call->resource);
    arena->deferred = NULL;
    free_blocks(arena->large);
    arena->large = NULL;
    if (arena->blocks) {
        free_blocks(arena->blocks->next);
        arena->blocks->next = NULL;
        ASAN_POISON_MEMORY_REGION(arena->blocks->bytes, arena->used);
    }
    arena->used = 0;
}

void arena_destroy(Arena *arena)
{
    if (!arena)
        return;
    arena_clear(arena);
    free(arena->blocks);
    detach(arena);
    free(arena);
}

Status arena_guard(Arena *arena, Diag *diag, Status (*body)(void *context), void *context)
{
    Arena *const root = arena->root;
    jmp_buf *const outer = root->escape;
    jmp_buf here;
    if (setjmp(here)) {
        root->escape = outer;
        return FAIL(diag, STATUS_NO_MEMORY, "out of memory");
    }
    root->escape = &here;
    Status status = body(context);
    root->escape = outer;
    return status;
}

/* Huge pages spare a large graph most of its page faults, and most of its misses in the page tables. */
static void prefer_huge_pages(Block *block, size_t size)
{
    size_t lead = -(uintptr_t)block % HUGE_PAGE_SIZE;
    if (size >= lead + HUGE_PAGE_SIZE)
        madvise((char *)block + lead, (size - lead) / HUGE_PAGE_SIZE * HUGE_PAGE_SIZE, MADV_HUGEPAGE);
}

/* |size| includes the header. */
static Block *push_block(Block **list, size_t size)
{
    Block *block = size % HUGE_PAGE_SIZE == 0 ? aligned_alloc(HUGE_PAGE_SIZE, size) : malloc(size);
    if (!block)
        return NULL;
    prefer_huge_pages(block, size);
    block->next = *list;
    block->size = size - sizeof *block;
    ASAN_POISON_MEMORY_REGION(block->bytes, block->size);
    *list = block;
    return block;
}

static size_t next_block_size(const Block *last)
{
    size_t size = last ? 2 * (sizeof *last + last->size) : FIRST_BLOCK_SIZE;
    if (size > LARGEST_SMALL_BLOCK_SIZE && size < HUGE_PAGE_SIZE)
        return HUGE_PAGE_SIZE;
    return size < LARGEST_BLOCK_SIZE ? size : LARGEST_BLOCK_SIZE;
}

static size_t total_size(const Block *block)
{
    size_t size = 0;
    for (; block; block = block->next)
        size += sizeof *block + block->size;
    return size;
}

void arena_recycle(Arena *arena)
{
    size_t overflow = total_size(arena->large) + total_size(arena->blocks ? arena->blocks->next : NULL);
    size_t wanted = FIRST_BLOCK_SIZE + arena->used + overflow;
    arena_clear(arena);
    if (!overflow || wanted > LARGEST_RECYCLED_SIZE || wanted <= total_size(arena->blocks))
        return;
    free(arena->blocks);
    arena->blocks = NULL;
    if (!push_block(&arena->blocks, wanted))
        escape(arena);
}

void arena_reserve(Arena *arena, size_t size)
{
    if (size >= HUGE_PAGE_SIZE && push_block(&arena->blocks, (size / HUGE_PAGE_SIZE + 1) * HUGE_PAGE_SIZE))
        arena->used = 0;
}

/* |block| has room after its first |*used| bytes. */
static void *carve(Block *block, size_t *used, size_t size, size_t alignment)
{
    size_t start = *used + (-(uintptr_t)(block->bytes + *used) & (alignment - 1));
    *used = start + size + GAP;
    ASAN_UNPOISON_MEMORY_REGION(block->bytes + start, size);
    return block->bytes + start;
}

static void *take_from_new_block(Arena *arena, size_t size, size_t alignment)
{
    size_t need = sizeof(Block) + size + alignment + GAP;
    size_t grown = next_block_size(arena->blocks);
    if (need > grown / 4)
        return push_block(&arena->large, need) ? carve(arena->large, &(size_t){0}, size, alignment) : NULL;
    if (!push_block(&arena->blocks, grown))
        return NULL;
    arena->used = 0;
    return carve(arena->blocks, &arena->used, size, alignment);
}

/* Returns NULL when out of memory. */
static inline void *take(Arena *arena, size_t size, size_t alignment)
{
    if (size > PTRDIFF_MAX / 2)
        return NULL;
    if (!arena->blocks || size + alignment + GAP > arena->blocks->size - arena->used)
        return take_from_new_block(arena, size, alignment);
    return carve(arena->blocks, &arena->used, size, alignment);
}

static inline void *take_or_escape(Arena *arena, size_t size, size_t alignment)
{
    void *memory = take(arena, size, alignment);
    if (!memory)
        escape(arena);
    return memory;
}

void arena_defer(Arena *arena, void (*release)(void *resource), void *resource)
{
    Deferred *call = take(arena, sizeof *call, SCALAR_ALIGNMENT);
    if (!call) {
        release(resource);
        escape(arena);
    }
    *call = (Deferred){.next = arena->deferred, .release = release, .resource = resource};
    arena->deferred = call;
}

void arena_visit(const Arena *arena, void (*release)(void *resource), void (*visit)(void *context, void *resource),
                 void *context)
{
    for (const Deferred *call = arena->deferred; call; call = call->next)
        if (call->release == release)
            visit(context, call->resource);
    for (const Arena *child = arena->first_child; child; child = child->next)
        arena_visit(child, release, visit, context);
}

void *arena_alloc(Arena *arena, size_t count, size_t size)
{
    size_t total;
    if (__builtin_mul_overflow(count, size, &total))
        escape(arena);
    return memset(take_or_escape(arena, total, SCALAR_ALIGNMENT), 0, total);
}

void *arena_buffer(Arena *arena, size_t size)
{
    return take_or_escape(arena, size, BUFFER_ALIGNMENT);
}

/* A movable buffer has an arena to itself, whose address lies at the start of the cache line before it. */
void *movable_create(Arena *arena, size_t size)
{
    Arena *own = arena_create(arena);
    if (size > PTRDIFF_MAX / 2 || !push_block(&own->large, sizeof(Block) + 2 * (size_t)BUFFER_ALIGNMENT + size + GAP))
        escape(arena);
    char *line = carve(own->large, &(size_t){0}, BUFFER_ALIGNMENT + size, BUFFER_ALIGNMENT);
    *(Arena **)line = own;
    ASAN_POISON_MEMORY_REGION(line + sizeof(Arena *), BUFFER_ALIGNMENT - sizeof(Arena *));
    return line + BUFFER_ALIGNMENT;
}

static Arena *arena_of_movable(const void *buffer)
{
    return *(Arena *const *)((const char *)buffer - BUFFER_ALIGNMENT);
}

void movable_free(const void *buffer)
{
    if (buffer)
        arena_destroy(arena_of_movable(buffer));
}

void movable_move(const void *buffer, Arena *arena)
{
    Arena *own = arena_of_movable(buffer);
    detach(own);
    if (arena)
        attach(own, arena);
}

static bool any_block_holds(const Block *block, const void *pointer)
{
    while (block && (uintptr_t)pointer - (uintptr_t)block->bytes >= block->size)
        block = block->next;
    return block != NULL;
}

bool arena_holds(const Arena *arena, const void *pointer)
{
    return any_block_holds(arena->blocks, pointer) || any_block_holds(arena->large, pointer);
}

void *arena_copy(Arena *arena, const void *source, size_t size)
{
    void *copy = take_or_escape(arena, size, SCALAR_ALIGNMENT);
    return size ? memcpy(copy, source, size) : copy;
}

char *arena_strdup(Arena *arena, const char *text)
{
    return arena_copy(arena, text, strlen(text) + 1);
}

char *arena_printf(Arena *arena, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    size_t size = (size_t)vsnprintf(NULL, 0, format, arguments) + 1;
    va_end(arguments);

    char *text = take_or_escape(arena, size, SCALAR_ALIGNMENT);
    va_start(arguments, format);
    vsnprintf(text, size, format, arguments);
    va_end(arguments);
    return text;
}
