/* The subject's malloc. It is emptied before each call, and its first blocks end at a guard page. */

enum { CANARY = 0xca, FREED = 0xdd, MAX_FILLED = 0x10000 };

static inline u64 slot_start(u64 base, u64 slot) {
    return base + 2 * SLOT_BYTES * slot;
}

/* Makes slots accessible only once they are needed, since each mapping slows a fork down. */
static void open_slots(u64 base, u64 *open, u64 needed) {
    for (; *open < needed; ++*open) call3(mprotect, slot_start(base, *open), SLOT_BYTES, READ_WRITE);
}

static u64 guarded_block(u64 size) {
    u64 slot = state->allocations++, start = slot_start(HEAP, slot);
    open_slots(HEAP, &state->heap_open, slot + 1);
    if (!shared->order.guard_before) start += SLOT_BYTES - ((size + 15) & -16ul);
    for (u64 at = start + size; at % 16; at++) *(volatile u8 *)at = CANARY;
    state->blocks[slot].start = start;
    state->blocks[slot].end = start + size;
    return start;
}

/* Much code does not expect a failure, so a crash after one is not reported. */
static int fails(u64 size) {
    int is_due = state->failing && --state->failing == 0;
    state->is_excused += is_due;
    if ((is_due || size >> 47) && state->errno_address) *state->errno_address = ENOMEM;
    return is_due || size >> 47;
}

static u64 allocate(u64 size) {
    u64 start;
    if (state->allocations < HEAP_SLOTS && size <= SLOT_BYTES) {
        start = guarded_block(size);
    } else {
        start = OVERFLOW_HEAP + state->overflow_used + 16;
        state->overflow_used += 16 + ((size + 15) & -16ul);
        /* Whether so much memory is to be had depends on the machine, so it makes no test. */
        if (state->overflow_used > OVERFLOW_HEAP_BYTES) end_call(REJECTED, 0);
        ((u64 *)start)[-2] = start;
        ((u64 *)start)[-1] = size;
    }
    fill(start, shared->order.fill, smaller(size, MAX_FILLED));
    return start;
}

EXPORT u64 own_malloc(u64 size) {
    return fails(size) ? 0 : allocate(size);
}

/* The address of a byte written just past a block, short of its guard page; else 0. */
static u64 damaged_canary(void) {
    for (u64 slot = 0; slot < state->allocations; slot++)
        for (u64 at = state->blocks[slot].end; at % 16; at++)
            if (*(u8 *)at != CANARY) return at;
    return 0;
}

enum { FOREIGN = -1, INVALID = -2 };

/* Marks a block, or an object of the input, as freed. Returns its size, FOREIGN or INVALID. */
static long release(u64 address) {
    u64 slot = (address - SLOTS) / (2 * SLOT_BYTES), offset = address % (2 * SLOT_BYTES);
    if (slot < OBJECT_SLOTS) {
        u64 *freed = &shared->report.freed[slot / 64], bit = 1ul << slot % 64;
        if (*freed & bit || offset > SLOT_BYTES) return INVALID;
        *freed |= bit;
        return SLOT_BYTES - offset;
    }
    slot -= OBJECT_SLOTS;
    if (slot < HEAP_SLOTS) {
        if (slot >= state->allocations || state->blocks[slot].start != address) return INVALID;
        if (state->freed_blocks >> slot & 1) return INVALID;
        state->freed_blocks |= 1ul << slot;
        return state->blocks[slot].end - address;
    }
    if (address - OVERFLOW_HEAP >= state->overflow_used) return shared->setup.isolated ? FOREIGN : INVALID;
    if (((u64 *)address)[-2] != address) return INVALID;
    ((u64 *)address)[-2] = 0;
    return ((u64 *)address)[-1];
}

/* Freed memory is overwritten, so that a later use of it is likely to crash. */
EXPORT void own_free(u64 address) {
    long size = address ? release(address) : FOREIGN;
    if (size == INVALID) crash_in_caller(SIGABRT, address);
    if (size > 0) fill(address, FREED, smaller(size, PAGE));
}

EXPORT u64 own_realloc(u64 address, u64 size) {
    if (fails(size)) return 0;
    if (!address) return allocate(size);
    long old = release(address);
    if (old == FOREIGN && shared->setup.real_realloc)
        return ((u64(*)(u64, u64))shared->setup.real_realloc)(address, size);
    if (old < 0) crash_in_caller(SIGABRT, address);
    u64 moved = size ? allocate(size) : 0;
    copy(moved, address, smaller(old, size));
    fill(address, FREED, smaller(old, PAGE));
    return moved;
}

EXPORT u64 own_calloc(u64 count, u64 size) {
    if (__builtin_mul_overflow(count, size, &size)) size = -1;
    u64 start = own_malloc(size);
    if (start) fill(start, 0, size);
    return start;
}

EXPORT u64 own_strndup(const volatile char *text, u64 limit) {
    u64 length = 0;
    while (length < limit && text[length]) length++;
    u64 start = own_malloc(length + 1);
    if (!start) return 0;
    copy(start, (u64)text, length);
    ((char *)start)[length] = 0;
    return start;
}

EXPORT u64 own_strdup(const char *text) {
    return own_strndup(text, -1);
}
