/* The whole process's malloc. It is emptied before each run, and knows every block. */

enum { FREED_BYTE = 0xdd, GUARDED_BLOCKS = 4096, LARGEST_BLOCK = 16 << 20 };
/* Pointers are looked for only in the first so many bytes of a block. */
enum { SCANNED_BYTES = 8192 };
#define CANARY 0xcacacacacacacacaul

/* What constructors allocate before `main` is part of the state that each run starts from. */
static u64 early_used, is_serving;

static u64 reserve(u64 address, u64 size, int protection) {
    int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | (address ? MAP_FIXED_NOREPLACE : 0);
    return (u64)mmap((void *)address, size, protection, flags, -1, 0);
}

static void *early_block(u64 size, u64 alignment) {
    if (!early_used) reserve(EARLY_HEAP, HEAP_BYTES, PROT_READ | PROT_WRITE);
    u64 start = (EARLY_HEAP + early_used + 8 + alignment - 1) & -alignment;
    if (size > HEAP_BYTES || start + size > EARLY_HEAP + HEAP_BYTES) return 0;
    ((u64 *)start)[-1] = size;
    early_used = start + size - EARLY_HEAP;
    return (void *)start;
}

static int is_early(const void *pointer) {
    return (u64)pointer - EARLY_HEAP < HEAP_BYTES;
}

/* The last block that starts at or before `address`. They lie in the order in which they were made. */
static struct block *block_before(u64 address) {
    u64 low = 0, high = state->block_count;
    if (address - GUARDED_HEAP >= PLAIN_HEAP + HEAP_BYTES - GUARDED_HEAP) return 0;
    while (low < high) {
        u64 middle = (low + high) / 2;
        if (state->blocks[middle].start <= address) low = middle + 1;
        else high = middle;
    }
    return low ? &state->blocks[low - 1] : 0;
}

static struct block *block_at(u64 address) {
    struct block *block = block_before(address);
    return block && address - block->start <= block->size ? block : 0;
}

static void protect(const struct block *block, int protection) {
    u64 start = block->start & -PAGE;
    mprotect((void *)start, block->start + block->size - start, protection);
}

static void lock(void) {
    while (state->is_spoilt && __atomic_exchange_n(&state->lock, 1, __ATOMIC_ACQUIRE)) {}
}

static void unlock(void) {
    __atomic_store_n(&state->lock, 0, __ATOMIC_RELEASE);
}

static struct block *new_block(u64 size, u64 alignment) {
    /* Whether so much memory is to be had depends on the machine, so it makes no test. */
    if (size > LARGEST_BLOCK || state->block_count == MAX_BLOCKS) end_run(REJECTED);
    lock();
    struct block *block = &state->blocks[state->block_count];
    u64 guard = state->block_count < GUARDED_BLOCKS ? shared->order.guard : NO_GUARD, start;
    if (guard == NO_GUARD) {
        if (alignment < 16) alignment = 16;
        start = (PLAIN_HEAP + state->plain_used + alignment - 1) & -alignment;
        state->plain_used = start + size + sizeof(u64) - PLAIN_HEAP;
    } else {
        u64 pages = (size + PAGE - 1) & -PAGE;
        if (guard == GUARD_ALIGNED && alignment < 16) alignment = 16;
        start = GUARDED_HEAP + state->guarded_used + PAGE;
        if (guard != GUARD_BEFORE) start = (start + pages - size) & -alignment;
        state->guarded_used += pages + 2 * PAGE;
    }
    if (state->plain_used > HEAP_BYTES || state->guarded_used > HEAP_BYTES) end_run(REJECTED);
    *block = (struct block){.start = start, .size = size, .call = state->call};
    state->block_count++;
    unlock();
    if (guard == NO_GUARD) memcpy((void *)(start + size), &(u64){CANARY}, sizeof(u64));
    else if (size) protect(block, PROT_READ | PROT_WRITE);
    memset((void *)start, shared->order.fill, guard == NO_GUARD ? smaller(size, SCANNED_BYTES) : size);
    return block;
}

/* For what a test would keep on its stack. */
static u64 own_block(u64 size) {
    struct block *block = new_block(size, smaller(size & -size, 64) ?: 1);
    block->is_ours = 1;
    return block->start;
}

static int is_system_code(u64 address) {
    for (const struct span *code = state->system_code; code->end; code++)
        if (code->start <= address && address < code->end) return 1;
    return 0;
}

static void *allocate(u64 size, u64 alignment, const void *caller) {
    if (!is_serving) return early_block(size, alignment < 16 ? 16 : alignment);
    if (state->failing) {
        /* What the C library allocates for itself differs under a sanitizer, and so would the count. */
        if (is_system_code((u64)caller) || alignment > 1) end_run(REJECTED);
        if (--state->failing == 0) return errno = ENOMEM, (void *)0;
    }
    return (void *)new_block(size, alignment)->start;
}

static struct block *freeable(const void *pointer) {
    struct block *block = block_at((u64)pointer);
    if (!block || block->start != (u64)pointer || block->is_freed || block->is_ours) crash(INVALID_FREE);
    if (block->start >= PLAIN_HEAP && memcmp((u8 *)pointer + block->size, &(u64){CANARY}, sizeof(u64)))
        crash(HEAP_OVERRUN);
    return block;
}

void *malloc(size_t size) {
    return allocate(size, 1, __builtin_return_address(0));
}

void free(void *pointer) {
    if (!pointer || is_early(pointer)) return;
    struct block *block = freeable(pointer);
    block->is_freed = 1;
    if (block->start >= PLAIN_HEAP) memset(pointer, FREED_BYTE, smaller(block->size, 512));
    else if (block->size) protect(block, PROT_NONE);
}

void *calloc(size_t count, size_t size) {
    if (__builtin_mul_overflow(count, size, &size)) size = -1;
    void *start = allocate(size, 1, __builtin_return_address(0));
    return start ? memset(start, 0, size) : 0;
}

size_t malloc_usable_size(void *pointer) {
    return !pointer ? 0 : is_early(pointer) ? ((u64 *)pointer)[-1] : freeable(pointer)->size;
}

void *realloc(void *pointer, size_t size) {
    u64 old = malloc_usable_size(pointer);
    void *moved = allocate(size, 1, __builtin_return_address(0));
    if (!moved || !pointer) return moved;
    memcpy(moved, pointer, smaller(old, size));
    free(pointer);
    if (size) return moved;
    free(moved);
    return 0;
}

void *memalign(size_t alignment, size_t size) {
    if (is_serving && (alignment > PAGE || alignment & (alignment - 1))) end_run(REJECTED);
    return allocate(size, alignment < 2 ? 2 : alignment, 0);
}

void *aligned_alloc(size_t alignment, size_t size) {
    return memalign(alignment, size);
}

int posix_memalign(void **start, size_t alignment, size_t size) {
    return (*start = memalign(alignment, size)) ? 0 : ENOMEM;
}

static void empty_heap(void) {
    if (state->guarded_used) mprotect((void *)GUARDED_HEAP, state->guarded_used, PROT_NONE);
    state->guarded_used = state->plain_used = state->block_count = 0;
}
