/* The memory that the harness shares with src/subjects/function/executor/protocol.rs, and its own. */

typedef unsigned long u64;
typedef unsigned char u8;

#define PAGE 4096ul
#define CODE_ADDRESS 0x200000000000ul
#define STATE_ADDRESS 0x200000100000ul
#define SIGNAL_STACK 0x200000180000ul
#define SIGNAL_STACK_BYTES 0x40000ul
#define SHARED_ADDRESS 0x200080000000ul
#define STACK_START 0x200002000000ul
#define STACK_END 0x200002800000ul
#define STACK_ARGUMENTS (STACK_END - 0x10000)
#define SLOTS 0x200010000000ul
#define SLOT_BYTES 0x100000ul
#define OBJECT_SLOTS 128
#define HEAP_SLOTS 24
#define HEAP (SLOTS + 2 * SLOT_BYTES * OBJECT_SLOTS)
#define OVERFLOW_HEAP 0x200040000000ul
#define OVERFLOW_HEAP_BYTES 0x10000000ul
#define MAX_STUBS 64
#define STUB_BYTES 16
#define MAX_WRITTEN 4096
#define MAX_SPANS 4
#define MAX_TRAPS 256
#define MAX_DIRTY 4096
#define MAX_BATCH 4096

enum ending { RETURNED, EXITED, CRASHED, HUNG, REJECTED };

#define PAGE_FAULT (1ul << 62)
#define WRITE_FAULT (1ul << 63)

struct span {
    u64 start, end;
};

/* Which stub writes a list's values, from 1, through which register, and the size of a length in the next. */
struct output {
    u8 stub, pointer, length_bytes, padding[5];
};

/* Written once, before the harness starts. */
struct setup {
    u64 function;
    u64 begin_run; /* returns 0 once the probes' log is full */
    u64 requests, replies;
    u64 isolated; /* each call needs a process of its own */
    u64 returns_x87;
    u64 errno_location, real_realloc;
    u64 flush; /* fflush, if what a call prints is wanted */
    struct span data[MAX_SPANS]; /* the subject's writable pages */
    u64 stub_sizes[MAX_STUBS];
    struct output stub_outputs[MAX_STUBS];
    struct span traps[MAX_TRAPS]; /* from a breakpoint in old code to its copy */
};

/* Written before each batch. */
struct order {
    u64 count;
    u64 fresh;        /* start from a process that has called nothing */
    u64 fill;         /* if not 0, the byte in uninitialised memory */
    u64 guard_before; /* allocations start, and do not end, at a guard page */
    u64 time_limit;   /* nanoseconds of CPU time for one call */
    u64 objects;      /* how many slots the calls use */
    u64 next;         /* how many calls are done */
    u64 cursor;       /* where the next one starts in `calls` */
};

/* What the last call left behind. */
struct report {
    u64 process;
    u64 integers[2], sses[2], x87[2];
    u64 fault; /* an address, with PAGE_FAULT and WRITE_FAULT */
    u64 rip, rsp, rbp;
    u64 freed[2]; /* a bit for each object that it freed */
};

/* One call: its registers, then `writes` of an address, a length and bytes padded to eight. */
struct call {
    u64 size, writes;
    u64 integers[6], sses[8];
};

struct result {
    int ending, code;
    u64 fault, rip;
};

struct shared {
    struct setup setup;
    u64 pending, running, closed;
    struct report report;
    struct result results[MAX_BATCH];
    struct order order;
    u8 calls[];
};

/* Private to one process. */
struct state {
    struct span stubs[MAX_STUBS]; /* the next result and the last */
    u64 allocations, freed_blocks;
    struct span blocks[HEAP_SLOTS];
    u64 failing;                  /* counts down to the allocation that fails */
    volatile u64 is_excused;      /* a crash would be of our making */
    u64 resume;                   /* the harness's stack pointer during a call */
    volatile u64 in_call, calls, ticking;
    u64 watched_call, watched_since, watched_ticks;
    int timer;
    int *errno_address;
    u64 objects_open, heap_open;
    u64 overflow_used;
    u64 snapshots, dirty_count;
    u64 dirty[MAX_DIRTY];
};

#ifdef SHARE
#include "share.h"
void share(void) {
    ADDRESS(CODE_ADDRESS); ADDRESS(STATE_ADDRESS); ADDRESS(SHARED_ADDRESS); ADDRESS(OVERFLOW_HEAP);
    ADDRESS(STACK_START); ADDRESS(STACK_END); ADDRESS(STACK_ARGUMENTS);
    ADDRESS(SLOTS); ADDRESS(SLOT_BYTES); ADDRESS(HEAP); ADDRESS(STUB_BYTES);
    ADDRESS(PAGE_FAULT); ADDRESS(WRITE_FAULT);
    COUNT(OBJECT_SLOTS); COUNT(MAX_STUBS); COUNT(MAX_SPANS); COUNT(MAX_TRAPS); COUNT(MAX_BATCH);
    NUMBER32(RETURNED); NUMBER32(EXITED); NUMBER32(CRASHED); NUMBER32(HUNG);
    FIELD(state, stubs); FIELD(state, failing); COUNT(MAX_WRITTEN);
    FIELD(shared, setup); FIELD(shared, report); FIELD(shared, results); FIELD(shared, order);
    FIELD(shared, calls);
    SIZE(setup); FIELD(setup, function); FIELD(setup, begin_run); FIELD(setup, requests);
    FIELD(setup, replies); FIELD(setup, isolated); FIELD(setup, returns_x87);
    FIELD(setup, errno_location); FIELD(setup, real_realloc); FIELD(setup, data);
    FIELD(setup, flush);
    FIELD(setup, stub_sizes); FIELD(setup, stub_outputs); FIELD(setup, traps);
    FIELD(order, count); FIELD(order, fresh); FIELD(order, fill); FIELD(order, guard_before);
    FIELD(order, time_limit); FIELD(order, objects); FIELD(order, next); FIELD(order, cursor);
    FIELD(report, process); FIELD(report, integers); FIELD(report, sses); FIELD(report, x87);
    FIELD(report, rip); FIELD(report, rsp); FIELD(report, rbp); FIELD(report, freed);
    SIZE(call); FIELD(call, size); FIELD(call, writes); FIELD(call, integers); FIELD(call, sses);
    SIZE(result); FIELD(result, ending); FIELD(result, code); FIELD(result, fault); FIELD(result, rip);
}
#endif

#define shared ((struct shared *)SHARED_ADDRESS)
#define state ((struct state *)STATE_ADDRESS)
