/* Arenas own all memory and every other resource. They form a tree: destroying one destroys its children.
 *
 * Allocation never returns NULL. When memory runs out, control jumps to the innermost arena_guard() on that
 * tree, so anything that needs releasing must be registered with arena_defer() before the next allocation.
 * One thread uses a tree at a time; pool workers never allocate. */
#ifndef REFOLD_BASE_ARENA_H
#define REFOLD_BASE_ARENA_H

#include <stdbool.h>
#include <stddef.h>

#include "base/status.h"

typedef struct Arena Arena;

/* Starts a tree. Returns NULL when out of memory. */
Arena *arena_create_root(void);
Arena *arena_create(Arena *parent);

/* Destroys the children, runs the deferred calls newest first, and frees the memory. NULL is allowed. */
void arena_destroy(Arena *arena);

/* As arena_destroy(), but the arena stays usable. Cheap enough to call for each node. */
void arena_clear(Arena *arena);

/* As arena_clear(), but it keeps room for all that it held, up to some megabytes. For scratch memory that is filled
 * alike again and again, which then needs no new pages. */
void arena_recycle(Arena *arena);

/* Lets the next |size| bytes lie together, in huge pages if they fill some. What stays unused takes no memory. */
void arena_reserve(Arena *arena, size_t size);

/* Runs |body|; an allocation that fails inside it becomes STATUS_NO_MEMORY. Without a guard, one is fatal. */
Status arena_guard(Arena *arena, Diag *diag, Status (*body)(void *context), void *context);

/* Calls release(resource) when the arena goes, or at once if even that cannot be recorded. */
void arena_defer(Arena *arena, void (*release)(void *resource), void *resource);

/* Calls |visit| for each resource that |arena|, or an arena below it, will pass to |release|. */
void arena_visit(const Arena *arena, void (*release)(void *resource), void (*visit)(void *context, void *resource),
                 void *context);

/* Zeroed memory for |count| items, aligned for any scalar type. */
void *arena_alloc(Arena *arena, size_t count, size_t size) __attribute__((returns_nonnull));
#define ARENA_NEW(arena, Type) ((Type *)arena_alloc(arena, 1, sizeof(Type)))
#define ARENA_ARRAY(arena, Type, count) ((Type *)arena_alloc(arena, (size_t)(count), sizeof(Type)))

/* Uninitialized memory aligned to 64 bytes, for tensor data. */
void *arena_buffer(Arena *arena, size_t size) __attribute__((returns_nonnull));

/* As arena_buffer(), for memory that can be freed early or change hands. NULL is allowed for freeing. */
void *movable_create(Arena *arena, size_t size) __attribute__((returns_nonnull));
void movable_free(const void *buffer);

/* With NULL for |arena| the buffer is on its own: only movable_free() ends it, on any thread. Does not allocate. */
void movable_move(const void *buffer, Arena *arena);

/* Whether |pointer| is to memory from |arena| itself. Takes time for each of its blocks. */
bool arena_holds(const Arena *arena, const void *pointer);

/* |source| may be NULL when |size| is 0. */
void *arena_copy(Arena *arena, const void *source, size_t size) __attribute__((returns_nonnull));
char *arena_strdup(Arena *arena, const char *text) __attribute__((returns_nonnull));
char *arena_printf(Arena *arena, const char *format, ...) PRINTF_LIKE(2) __attribute__((returns_nonnull));

#endif
