/* A part of memory.h: marks what is free in glibc's heap. One version may use a buffer that another optimises away. */

static const uint64_t FREE_WORD = 0xF4EEF4EEF4EEF4EEull;

/* A block of the heap. The first word belongs to the block before, while that is in use. */
struct chunk {
    size_t earlier, size_and_flags, next_cached, cache_key;
};

enum { CHUNK_FLAGS = 7, EARLIER_IS_USED = 1, SMALLEST_CACHE_BYTES = 0x240, LARGEST_CACHE_BYTES = 0x400 };

static const struct chunk *next_chunk(const struct chunk *chunk) {
    return (const struct chunk *)((const char *)chunk + (chunk->size_and_flags & ~(size_t)CHUNK_FLAGS));
}

/* It is not if the program has another allocator. */
static bool is_glibcs_heap(const struct chunk *chunk, const struct chunk *end) {
    while (chunk + 1 <= end && next_chunk(chunk) >= chunk + 1) chunk = next_chunk(chunk);
    return chunk == end;
}

/* A freed block first goes into the thread's cache, and gets this word. */
static size_t key_of_cached_chunks(void) {
    void *(*volatile allocate)(size_t) = malloc;
    void (*volatile release)(void *) = free;
    volatile size_t *probe = allocate(2 * sizeof *probe);
    if (!probe) return 0;
    probe[1] = 0;
    release((void *)probe);
    return probe[1];
}

/* `page` is the first of the written pages that may still matter. It moves on, since the addresses only rise. */
static void mark_free(struct results *results, long *page, uintptr_t start, uintptr_t end) {
    uintptr_t size = page_bytes();
    while (*page < results->count && results->addresses[*page] + size <= start) ++*page;
    for (long index = *page; index < results->count && results->addresses[index] < end; index++) {
        uintptr_t first = results->addresses[index];
        uint64_t *words = (uint64_t *)(results->pages + (uintptr_t)index * size);
        for (uintptr_t at = start > first ? start : first; at < end && at < first + size; at += sizeof *words)
            words[(at - first) / sizeof *words] = FREE_WORD;
    }
}

/* The blocks' sizes are marked too, and so is the first block, which is that cache. */
static void mark_free_memory(const struct mappings *mappings, struct results *results) {
    const struct mapping *heap = mappings->all;
    while (heap < mappings->all + mappings->count && !heap->is_heap) heap++;
    if (heap == mappings->all + mappings->count) return;
    size_t cache_key = key_of_cached_chunks();
    const struct chunk *first = (const struct chunk *)heap->start, *end = sbrk(0);
    if (!is_glibcs_heap(first, end)) return;
    long page = 0;
    for (const struct chunk *chunk = first; chunk < end; chunk = next_chunk(chunk)) {
        const struct chunk *next = next_chunk(chunk);
        size_t size = (size_t)((const char *)next - (const char *)chunk);
        bool is_cache = chunk == first && SMALLEST_CACHE_BYTES <= size && size <= LARGEST_CACHE_BYTES;
        bool is_free = next == end || !(next->size_and_flags & EARLIER_IS_USED) || is_cache ||
                       (cache_key && chunk->cache_key == cache_key);
        uintptr_t until = is_free ? (uintptr_t)&next->size_and_flags : (uintptr_t)&chunk->next_cached;
        mark_free(results, &page, (uintptr_t)&chunk->size_and_flags, until);
    }
}
