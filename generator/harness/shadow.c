/* Remembers which write last defined each byte of the subject's memory, and logs each pair of a
 * definition and a use the first time that a run makes it. The probes call these functions. */

typedef unsigned char u8;
typedef unsigned int u32;
typedef unsigned long u64;

#define EXPORT __attribute__((visibility("hidden")))
#define INLINE static inline __attribute__((always_inline))

/* src/instrument/shadow/memory.rs maps this memory and fills in `struct setup`. */
#define SHADOW 0x552000000000UL /* Where every sanitizer lets a program have memory. */
#define SHADOW_BYTES ((1UL << 35) + (1UL << 26))
#define FILTER (SHADOW + (1UL << 24))
#define state ((struct tracker *)SHADOW)
#define filter ((const u8 *)FILTER)
#define logged ((struct entry *)(SHADOW + (2UL << 24)))
#define pending ((struct seen *)(SHADOW + (1UL << 28)))
#define directory ((u32 *)(SHADOW + (1UL << 33)))
#define chunks ((struct chunk *)(SHADOW + (1UL << 34)))

enum { CHUNK_BITS = 16, CHUNK = 1 << CHUNK_BITS, MAX_CHUNKS = 16384, ADDRESS_BITS = 47 };
enum { ID_BITS = 21, HELD = 1024, MAX_PROBES = 16, LONGEST_SPAN = 1 << 26, FLOW_RECORD = 16 };
/* Writes are numbered from 1. In a cell, 0 means that no definition is there. */
enum { INITIAL = 0, UNDEFINED = (1 << ID_BITS) - 1 };

struct setup {
    u64 run, cursor, limit; /* Addresses in the log. */
    u64 reserve, record_tag;
    u64 initial[2][2]; /* The memory that has values before a run. */
    u64 logged_mask, filter_mask;
    u64 follows_paths;
    u64 only_run; /* What `run` points to where a process makes one run. */
};

/* What a probe before an instruction leaves for the one after it. */
struct held {
    u64 tag, address, length, digest;
};

struct tracker {
    struct setup setup;
    /* The sum of the weights of the outcomes that the present call has taken, from a start of its
     * own. The difference of two such sums identifies the path between them. */
    u64 path_sum, calls;
    u32 run_of_calls, chunk_count;
    struct held held[HELD];
};

/* A cell from another run is stale, so nothing is cleared between runs. */
struct cell {
    u32 write_and_value, run;
};

struct chunk {
    struct cell cells[CHUNK];
    u64 path_sums[CHUNK];
};

struct entry {
    u64 key, run;
};

struct seen {
    u64 write, path;
};

#ifdef SHARE
#include "share.h"
void share(void) {
    ADDRESS(SHADOW); ADDRESS(SHADOW_BYTES); ADDRESS(FILTER); NUMBER32(FLOW_RECORD);
    SIZE(setup); FIELD(setup, run); FIELD(setup, cursor); FIELD(setup, limit); FIELD(setup, reserve);
    FIELD(setup, record_tag); FIELD(setup, initial); FIELD(setup, logged_mask);
    FIELD(setup, filter_mask); FIELD(setup, follows_paths); FIELD(setup, only_run);
}
#endif

INLINE u32 present_run(void) { return *(volatile u32 *)state->setup.run; }

INLINE u64 mix(u64 value) {
    value = (value ^ value >> 30) * 0xbf58476d1ce4e5b9;
    value = (value ^ value >> 27) * 0x94d049bb133111eb;
    return value ^ value >> 31;
}

INLINE struct chunk *chunk_of(u64 address) {
    u32 number = address >> ADDRESS_BITS ? 0 : directory[address >> CHUNK_BITS];
    return number ? &chunks[number - 1] : 0;
}

INLINE struct chunk *new_chunk(u64 address) {
    if (address >> ADDRESS_BITS || state->chunk_count >= MAX_CHUNKS) return 0;
    u32 number = __atomic_add_fetch(&state->chunk_count, 1, __ATOMIC_RELAXED);
    __sync_bool_compare_and_swap(&directory[address >> CHUNK_BITS], 0, number);
    return chunk_of(address);
}

static void log_once(u64 key) {
    u64 run = present_run(), slot = key * 0x9e3779b97f4a7c15 >> 40;
    for (int probe = 0; probe < MAX_PROBES; probe++) {
        struct entry *entry = &logged[(slot + probe) & state->setup.logged_mask];
        if (entry->run != run) {
            *entry = (struct entry){key, run};
            break;
        }
        if (entry->key == key) return;
    }
    u32 *cursor = (u32 *)state->setup.cursor;
    if (*cursor >= *(u32 *)state->setup.limit + state->setup.reserve) return;
    u64 *record = (u64 *)(u64)__atomic_fetch_add(cursor, FLOW_RECORD, __ATOMIC_RELAXED);
    record[0] = state->setup.record_tag;
    record[1] = key;
}

INLINE int is_wanted(u64 bits) {
    bits &= state->setup.filter_mask;
    return filter[bits / 8] >> bits % 8 & 1;
}

/* `outcome` counts from 1, and is 0 for a c-use. */
INLINE void report(struct seen seen, u64 read, u64 outcome) {
    if (seen.write == UNDEFINED) return;
    u64 key = (seen.write << ID_BITS | read) << ID_BITS | outcome;
    log_once(key);
    if (!state->setup.follows_paths) return;
    u64 path = mix(mix(key) + seen.path) | 1UL << 63;
    if (is_wanted(path) && is_wanted(path >> 32)) log_once(path);
}

INLINE int is_initial(u64 address) {
    const struct setup *setup = &state->setup;
    return (address >= setup->initial[0][0] && address < setup->initial[0][1]) ||
           (address >= setup->initial[1][0] && address < setup->initial[1][1]);
}

INLINE struct seen definition_of(u64 address, u32 run) {
    struct chunk *chunk = chunk_of(address);
    u64 index = address % CHUNK;
    if (!chunk || chunk->cells[index].run != run)
        return (struct seen){is_initial(address) ? INITIAL : UNDEFINED, state->path_sum};
    u32 write = chunk->cells[index].write_and_value >> 8;
    u64 path = state->setup.follows_paths ? state->path_sum - chunk->path_sums[index] : 0;
    return (struct seen){write ? write : UNDEFINED, path};
}

/* Whether code without probes, such as a library's, has stored another value there. */
INLINE int has_changed(u64 address, u64 length, u32 run) {
    for (u64 end = address + length; address < end; address++) {
        struct chunk *chunk = chunk_of(address);
        if (!chunk) continue;
        struct cell cell = chunk->cells[address % CHUNK];
        if (cell.run == run && cell.write_and_value && (u8)cell.write_and_value != *(const u8 *)address) return 1;
    }
    return 0;
}

/* The usual read is of a few bytes that one write defined and that still hold its value. */
INLINE int is_intact(u64 address, u64 length, u32 run) {
    struct chunk *chunk = chunk_of(address);
    u64 index = address % CHUNK;
    if (!chunk || index + length > CHUNK || state->setup.follows_paths) return 0;
    u32 write = chunk->cells[index].write_and_value & ~0xffU;
    for (u64 at = 0; at < length; at++) {
        struct cell cell = chunk->cells[index + at];
        if (cell.run != run || !write || cell.write_and_value != (write | ((const u8 *)address)[at])) return 0;
    }
    return 1;
}

EXPORT void compute_with(u64 address, u64 length, u64 read) {
    u32 run = present_run();
    if (length == 0 || length > LONGEST_SPAN) return;
    if (is_intact(address, length, run)) length = 1;
    else if (has_changed(address, length, run)) return;
    struct seen last = {UNDEFINED, 0};
    for (u64 at = 0; at < length; at++) {
        struct seen seen = definition_of(address + at, run);
        if (seen.write != last.write || seen.path != last.path) report(last = seen, read, 0);
    }
}

/* A p-use counts for the definition of its first byte, once its branch has gone one way. */
EXPORT void decide_with(u64 address, u64 length, u64 read) {
    u32 run = present_run();
    int is_lost = !is_intact(address, length, run) && has_changed(address, length, run);
    pending[read] = is_lost ? (struct seen){UNDEFINED, 0} : definition_of(address, run);
}

EXPORT void decided(u64 outcome, u64 unused, u64 read) {
    (void)unused;
    report(pending[read], read, outcome);
}

/* Called after the write. Write 0 leaves the bytes undefined, and does not look at them. */
EXPORT void define(u64 address, u64 length, u64 write) {
    u32 run = present_run();
    if (address == 0 || length > LONGEST_SPAN) return;
    while (length > 0) {
        struct chunk *chunk = chunk_of(address);
        if (!chunk && !(chunk = new_chunk(address))) return;
        u64 index = address % CHUNK, count = length < CHUNK - index ? length : CHUNK - index;
        for (u64 at = 0; at < count; at++)
            chunk->cells[index + at] = (struct cell){write ? write << 8 | ((const u8 *)address)[at] : 0, run};
        for (u64 at = 0; at < count && state->setup.follows_paths; at++) chunk->path_sums[index + at] = state->path_sum;
        address += count;
        length -= count;
    }
}

/* The stack pointer tells apart the calls and the threads that are in the same instruction. */
INLINE u64 tag_of(u64 number, u64 stack) { return mix(stack) + number; }

INLINE struct held *holder(u64 number, u64 stack) {
    struct held *held = &state->held[tag_of(number, stack) % HELD];
    return held->tag == tag_of(number, stack) ? held : 0;
}

EXPORT void hold(u64 address, u64 length, u64 write, u64 stack) {
    u64 tag = tag_of(write, stack);
    state->held[tag % HELD] = (struct held){tag, address, length, 0};
}

INLINE u64 digest(u64 address, u64 length) {
    u64 sum = 0;
    for (u64 at = 0; at < length; at++) sum = (sum ^ ((const u8 *)address)[at]) * 0x100000001b3 + 1;
    return sum;
}

EXPORT void hold_content(u64 address, u64 length, u64 write, u64 stack) {
    u64 tag = tag_of(write, stack);
    state->held[tag % HELD] = (struct held){tag, address, length, digest(address, length)};
}

/* Defines `count` items of the size that is held. */
EXPORT void define_items(u64 count, u64 unused, u64 write, u64 stack) {
    (void)unused;
    struct held *held = holder(write, stack);
    if (held && count <= LONGEST_SPAN) define(held->address, count * held->length, write);
}

EXPORT void define_text(u64 is_written, u64 unused, u64 write, u64 stack) {
    (void)unused;
    struct held *held = holder(write, stack);
    if (!held || !is_written || !held->address) return;
    u64 length = 0;
    while (length < held->length && ((volatile const u8 *)held->address)[length++]) {}
    define(held->address, length, write);
}

EXPORT void define_if_changed(u64 unused, u64 also_unused, u64 write, u64 stack) {
    (void)unused, (void)also_unused;
    struct held *held = holder(write, stack);
    if (held && digest(held->address, held->length) != held->digest) define(held->address, held->length, write);
}

/* The first call of a run starts its path sum at 0, where the initial values count as defined. */
EXPORT void begin_path(void) {
    if (state->run_of_calls != present_run()) state->calls = 0;
    state->run_of_calls = present_run();
    state->path_sum = mix(state->calls++ << 32);
}

EXPORT void extend_path(u64 outcome) { state->path_sum += mix(outcome); }

EXPORT void suspend_path(u64 unused, u64 also_unused, u64 number, u64 stack) {
    (void)unused, (void)also_unused;
    hold(state->path_sum, 0, number, stack);
}

EXPORT void resume_path(u64 unused, u64 also_unused, u64 number, u64 stack) {
    (void)unused, (void)also_unused;
    struct held *held = holder(number, stack);
    if (held) state->path_sum = held->address;
    else begin_path();
}
