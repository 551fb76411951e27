/* Calls one function with batch after batch of inputs, inside the subject's own process.
 *
 * The process that starts here never calls the function. It forks a worker that does, and forks
 * again whenever that one ends, so a fresh process is always one fork away. */

#include "layout.h"
#include "system.h"

#include "switch.h"

#include "heap.h"
#include "signals.h"

enum { FILLED_STACK = 0x8000 };

/* Undoes what the call before did, and writes the input. */
static void prepare(const struct call *call) {
    for (u64 index = 0; index < state->dirty_count; index++)
        copy(state->dirty[index], state->snapshots + PAGE * index, PAGE);
    state->allocations = state->overflow_used = state->freed_blocks = state->is_excused = 0;
    shared->report.fault = shared->report.rip = 0;
    shared->report.freed[0] = shared->report.freed[1] = 0;
    if (state->errno_address) *state->errno_address = 0;
    if (shared->order.fill) fill(STACK_ARGUMENTS - FILLED_STACK, shared->order.fill, FILLED_STACK);
    const u64 *write = (const u64 *)(call + 1);
    for (u64 left = call->writes; left > 0; left--) {
        copy(write[0], (u64)(write + 2), write[1]);
        write += 2 + (write[1] + 7) / 8;
    }
}

static void record(enum ending ending, int code) {
    struct order *order = &shared->order;
    shared->results[order->next].ending = ending;
    shared->results[order->next].code = code;
    shared->results[order->next].fault = shared->report.fault;
    shared->results[order->next].rip = shared->report.rip;
    order->cursor += ((struct call *)(shared->calls + order->cursor))->size;
    order->next++;
    shared->running = 0;
}

/* A callback that does nothing, and returns a zero of any type. */
EXPORT u64 own_idle(void) {
    __asm__ volatile("xorps %xmm0, %xmm0");
    return 0;
}

EXPORT long own_one(void) {
    return 1;
}

EXPORT long own_minus_one(void) {
    return -1;
}

static void make_call(void) {
    const struct call *call = (struct call *)(shared->calls + shared->order.cursor);
    shared->running = 1;
    prepare(call);
    state->calls++;
    state->in_call = 1;
    u64 result = enter(call, shared->setup.function, &shared->report, &state->resume, STACK_ARGUMENTS);
    state->in_call = 0;
    /* A function that forks returns twice. */
    if (shared->setup.isolated && (u64)call1(getpid, 0) != shared->report.process) quit(0);
    if (result != RETURNED) {
        __asm__ volatile("fninit; cld");
    } else if (shared->setup.returns_x87) {
        __asm__ volatile("fstpt %0" : "=m"(shared->report.x87));
    }
    if (shared->setup.flush && ((unsigned)result == RETURNED || (unsigned)result == EXITED))
        ((int (*)(void *))shared->setup.flush)(0);
    u64 damage = result == RETURNED ? damaged_canary() : 0;
    if (damage) {
        shared->report.fault = damage | PAGE_FAULT | WRITE_FAULT;
        shared->report.rip = shared->setup.function;
        shared->report.rbp = 0;
        result = (u64)SIGSEGV << 32 | CRASHED;
    }
    if (state->is_excused && ((unsigned)result == CRASHED || (unsigned)result == HUNG)) result = REJECTED;
    record((unsigned)result, result >> 32);
}

/* Ends the worker when the next call needs another. */
static void run_batch(void) {
    struct order *order = &shared->order;
    open_slots(SLOTS, &state->objects_open, order->objects);
    while (order->next < order->count) {
        int is_spoilt = shared->setup.isolated || state->dirty_count == MAX_DIRTY;
        if (state->calls > 0 && (is_spoilt || (order->fresh && order->next == 0))) quit(0);
        if (!state->ticking) set_ticking(1);
        if (!((int (*)(void))shared->setup.begin_run)()) return;
        make_call();
    }
}

static _Noreturn void work(void) {
    shared->report.process = call1(getpid, 0);
    create_timer();
    for (;;) {
        char byte = 0;
        if (!shared->pending) {
            long received = call3(read, shared->setup.requests, &byte, 1);
            shared->closed = received == 0;
            if (received != 1) quit(0);
            shared->pending = 1;
        }
        run_batch();
        shared->pending = 0;
        /* If the function has closed the pipe, the next worker replies. */
        if (call3(write, shared->setup.replies, &byte, 1) != 1) {
            shared->pending = 1;
            quit(0);
        }
    }
}

static void map_memory(void) {
    reserve(STATE_ADDRESS, SIGNAL_STACK + SIGNAL_STACK_BYTES - STATE_ADDRESS, READ_WRITE);
    reserve(STACK_START - SLOT_BYTES, SLOT_BYTES, NO_ACCESS);
    reserve(STACK_START, STACK_END - STACK_START, READ_WRITE);
    reserve(SLOTS - SLOT_BYTES, slot_start(HEAP, HEAP_SLOTS) + SLOT_BYTES - SLOTS, NO_ACCESS);
    reserve(OVERFLOW_HEAP, OVERFLOW_HEAP_BYTES, READ_WRITE);
    state->snapshots = reserve(0, MAX_DIRTY * PAGE, READ_WRITE);
    for (int index = 0; index < MAX_SPANS && !shared->setup.isolated; index++) {
        struct span *data = &shared->setup.data[index];
        call3(mprotect, data->start, data->end - data->start, READ);
    }
}

/* Gives a pipe a number that an input is unlikely to name. */
static void move_aside(u64 *descriptor) {
    const long duplicate_above = 0, high = 900;
    long moved = call3(fcntl, *descriptor, duplicate_above, high);
    if (moved < 0) return;
    call1(close, *descriptor);
    *descriptor = moved;
}

EXPORT _Noreturn void start(void) {
    int *(*errno_location)(void) = (int *(*)(void))shared->setup.errno_location;
    int *errno_address = errno_location ? errno_location() : 0;
    map_memory();
    state->errno_address = errno_address;
    move_aside(&shared->setup.requests);
    move_aside(&shared->setup.replies);
    catch_signals();
    while (!shared->closed) {
        int status = 0;
        long worker = call1(fork, 0);
        if (worker < 0) quit(-worker);
        if (worker == 0) work();
        while (call4(wait4, worker, &status, 0, 0) == -EINTR) {}
        int signal = status & 0x7f;
        if (shared->running) record(signal ? CRASHED : EXITED, signal ? signal : status >> 8);
        else if (shared->pending && shared->order.next == shared->order.count && status) quit(0);
    }
    quit(0);
}
