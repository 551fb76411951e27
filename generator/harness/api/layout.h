/* The memory that the host shares with src/subjects/api/executor/protocol.rs, and its own. */

typedef unsigned long u64;
typedef unsigned char u8;
typedef unsigned __int128 slot_set;

#define PAGE 4096ul
#define STATE_ADDRESS 0x200000100000ul
#define SHARED_ADDRESS 0x200080000000ul
/* Each buffer of a test has a place of its own between guard pages, and a read-only twin. */
#define BUFFERS 0x200010000000ul
#define CONSTANTS 0x200020000000ul
#define BUFFER_STRIDE 0x40000ul
#define BUFFER_BYTES 0x11000ul
#define MAX_BUFFERS 128
#define EARLY_HEAP 0x200100000000ul
#define GUARDED_HEAP 0x200200000000ul
#define PLAIN_HEAP 0x200300000000ul
#define HEAP_BYTES 0x10000000ul
#define MAX_BLOCKS 0x10000
#define MAX_REGIONS 256
#define MAX_TRAPS 256
#define MAX_BATCH 1024
#define MAX_SLOTS 127
#define MAX_ARGUMENTS 24
/* A variadic call passes so many further words, and so many doubles. */
#define EXTRA_WORDS 6
#define EXTRA_REALS 2
#define SENTINEL 0x5e471e15e471e1ul
#define NOTE_ROOM 0x80000
#define STACK_COPY 0x10000
#define RUN_ROOM 0x400000
/* The position of a call's result, beside those of its arguments. */
#define RESULT 255
#define NONE 0xfffffffful

enum ending { RETURNED, CRASHED, HUNG, LEAKED, REJECTED };
enum cause {
    OTHER, NULL_POINTER, WILD_POINTER, MISALIGNED, BUFFER_OVERRUN, CONSTANT_WRITTEN, HEAP_OVERRUN,
    USE_AFTER_FREE, INVALID_FREE, STACK_OVERFLOW, ASSERTION, ABORT, DIVISION
};
enum guard { NO_GUARD, GUARD_AFTER, GUARD_ALIGNED, GUARD_BEFORE };
enum tag { NUMBER, BYTES, OBJECT, FRESH, CELL };
enum output { NOTHING, SCALAR, TEXT, POINTER, STORED };
enum flag {
    WRITABLE = 1, AS_FILE = 2, AS_DESCRIPTOR = 4, AS_FEED = 8, AS_STRINGS = 16, TAKES = 32, FREES = 64,
    EXTRA_WORD = 128, EXTRA_REAL = 256, POLYMORPHIC = 512, SCOPED = 1024, INITIALISED = 2048,
    VARIADIC = 4096
};
enum note_kind {
    CALLED, VALUE, ADDRESS_OF, STRING, THROWN, WRITTEN, LOG, FILE_LEFT, RELEASED, EXTRAS_USED,
    ATTACHED, FREED, OWNED, OPENED
};

/* Where a call leaves something: its result, or what an argument points to. */
struct yield {
    u64 output, flags, slot, releaser;
};

/* One argument. BYTES is followed by `value` bytes, padded to eight, for a buffer of `size`. */
struct given {
    u64 tag, value, size;
    struct yield yield;
};

/* One call, followed by its arguments. */
struct step {
    u64 operation, count, size, failing;
    struct yield yield;
};

/* One test, followed by its calls. */
struct run {
    u64 size, count, newest_first;
};

struct result {
    u64 ending, cause, call, position, rip, is_write;
};

/* One thing that a run has shown, followed by `size` bytes, padded to eight. */
struct note {
    u64 kind, call, position, value, size;
};

struct span {
    u64 start, end;
};

/* Written once, before `main`. */
struct setup {
    u64 begin_run; /* returns 0 once the probes' log is full */
    u64 requests, replies, memory;
    u64 stop_at; /* if not NONE, one run is made without a fork, and pathlode_stop precedes this call */
    struct span traps[MAX_TRAPS]; /* from a breakpoint in old code to its copy */
};

/* Written before each batch. */
struct order {
    u64 count, fresh, guard, fill, observes, ticks;
    u64 next, cursor; /* how many runs are done, and where the next starts in `runs` */
};

struct shared {
    struct setup setup;
    struct order order;
    u64 pending, running, closed;
    u64 buffers[MAX_BUFFERS][2]; /* the call and position of each, and its address */
    u64 registers[17], stack_size, noted;
    struct result results[MAX_BATCH];
    u8 stack[STACK_COPY], notes[NOTE_ROOM], runs[RUN_ROOM];
};

enum { SHARED_SIZE = (sizeof(struct shared) + PAGE - 1) & -PAGE };
#define MEMORY_SIZE (SHARED_SIZE + MAX_BUFFERS * BUFFER_BYTES)

struct block {
    u64 start, size, call;
    u8 is_freed, is_ours;
    slot_set holders;
};

struct slot {
    u64 pointer, releaser, flags, first_word, name;
    struct block *block;
    u8 is_live, is_given;
};

struct region {
    u64 start, size, copy, is_system;
};

struct buffer {
    u64 start, size, flags, hash;
    const u8 *initial;
    u64 initial_size;
};

/* Private to one process, and not put back between runs. */
struct state {
    sigjmp_buf escape;
    volatile u64 in_run, runs, watched_run, ticks[2], lock;
    u64 call, failing, has_thrown, has_files, is_spoilt, newest_first;
    u64 guarded_used, plain_used, block_count, slot_count, region_count, buffer_count;
    struct span system_code[8];
    struct region regions[MAX_REGIONS];
    struct buffer buffers[MAX_BUFFERS];
    struct slot slots[MAX_SLOTS];
    struct block *pending[MAX_BLOCKS];
    struct block blocks[MAX_BLOCKS];
    u8 signal_stack[0x20000];
};

/* As the shim sees an argument. */
struct argument {
    u64 value, size;
};

#ifdef SHARE
#include "../share.h"
void share(void) {
    ADDRESS(SHARED_ADDRESS); ADDRESS(NONE); ADDRESS(SENTINEL);
    COUNT(MAX_BUFFERS); COUNT(MAX_TRAPS); COUNT(MAX_BATCH); COUNT(MAX_SLOTS);
    COUNT(MAX_ARGUMENTS); COUNT(EXTRA_WORDS); COUNT(EXTRA_REALS); COUNT(RESULT); COUNT(RUN_ROOM);
    COUNT(NOTE_ROOM); COUNT(STACK_COPY); COUNT(MEMORY_SIZE);
    ADDRESS(RETURNED); ADDRESS(CRASHED); ADDRESS(HUNG); ADDRESS(LEAKED);
    ADDRESS(NULL_POINTER); ADDRESS(WILD_POINTER); ADDRESS(MISALIGNED); ADDRESS(BUFFER_OVERRUN);
    ADDRESS(CONSTANT_WRITTEN); ADDRESS(HEAP_OVERRUN); ADDRESS(USE_AFTER_FREE); ADDRESS(INVALID_FREE);
    ADDRESS(STACK_OVERFLOW); ADDRESS(ASSERTION); ADDRESS(ABORT); ADDRESS(DIVISION);
    ADDRESS(NO_GUARD); ADDRESS(GUARD_AFTER); ADDRESS(GUARD_ALIGNED); ADDRESS(GUARD_BEFORE);
    ADDRESS(NUMBER); ADDRESS(BYTES); ADDRESS(OBJECT); ADDRESS(FRESH); ADDRESS(CELL);
    ADDRESS(NOTHING); ADDRESS(SCALAR); ADDRESS(TEXT); ADDRESS(POINTER); ADDRESS(STORED);
    ADDRESS(WRITABLE); ADDRESS(AS_FILE); ADDRESS(AS_DESCRIPTOR); ADDRESS(AS_FEED); ADDRESS(AS_STRINGS);
    ADDRESS(TAKES); ADDRESS(FREES); ADDRESS(EXTRA_WORD); ADDRESS(EXTRA_REAL); ADDRESS(POLYMORPHIC);
    ADDRESS(SCOPED); ADDRESS(INITIALISED); ADDRESS(VARIADIC);
    ADDRESS(CALLED); ADDRESS(VALUE); ADDRESS(ADDRESS_OF); ADDRESS(STRING); ADDRESS(THROWN);
    ADDRESS(WRITTEN); ADDRESS(LOG); ADDRESS(FILE_LEFT); ADDRESS(RELEASED); ADDRESS(EXTRAS_USED);
    ADDRESS(ATTACHED); ADDRESS(FREED); ADDRESS(OWNED); ADDRESS(OPENED);
    FIELD(shared, setup); FIELD(setup, traps); FIELD(shared, order); FIELD(order, next);
    FIELD(shared, buffers); FIELD(shared, registers); FIELD(shared, stack_size); FIELD(shared, noted);
    FIELD(shared, results); FIELD(shared, stack); FIELD(shared, notes); FIELD(shared, runs);
    SIZE(result); SIZE(note);
}
#endif

#define shared ((struct shared *)SHARED_ADDRESS)
#define state ((struct state *)STATE_ADDRESS)

static inline u64 smaller(u64 a, u64 b) {
    return a < b ? a : b;
}

static inline struct result *outcome(void) {
    return &shared->results[shared->order.next % MAX_BATCH];
}

static _Noreturn void end_run(enum ending ending) {
    if (!state->in_run || state->is_spoilt) {
        outcome()->ending = ending, outcome()->call = state->call;
        for (;;) syscall(SYS_exit_group, 1);
    }
    siglongjmp(state->escape, 1 + ending);
}

/* The signal leaves the stack as it is, for the report. */
static _Noreturn void crash(enum cause cause) {
    outcome()->cause = cause;
    __builtin_trap();
}

static void note(enum note_kind kind, u64 position, u64 value, const void *data, u64 size) {
    u64 at = shared->noted;
    if (!shared->order.observes) return;
    if (at + sizeof(struct note) + size > NOTE_ROOM) end_run(REJECTED);
    *(struct note *)(shared->notes + at) = (struct note){kind, state->call, position, value, size};
    if (size) memcpy(shared->notes + at + sizeof(struct note), data, size);
    shared->noted = at + sizeof(struct note) + ((size + 7) & -8ul);
}
