/* The program that runs sequences of calls of a library. It is linked with the library, and with the
 * shim that src/subjects/api/shim.rs writes for its header.
 *
 * The process that starts never runs one. It copies all writable data, and forks a worker that puts
 * the copy back before each run. It forks again whenever that one ends. */

#define _GNU_SOURCE
#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#include "layout.h"

/* In the shim. */
u64 pathlode_call(u64 operation, struct argument *arguments, void *storage);
const char *pathlode_file(const char *data, u64 size), *pathlode_log(u64 *size);
int pathlode_descriptor(const char *data, u64 size);
void pathlode_feed(const char *data, u64 size);
extern const char *const pathlode_file_name;

#include "heap.h"
#include "outside.h"
#include "owners.h"

#include "calls.h"

/* Descriptors from here on are ours. */
enum { ASIDE = 900 };
/* A worker is replaced after so many runs, with whatever mappings they have left. */
enum { RUNS_OF_A_WORKER = 50000 };
/* With more data than this, a fork is cheaper than a copy. */
enum { MOST_COPIED = 4 << 20 };
enum { TICK_MICROSECONDS = 10000, SECONDS_BLOCKED = 2, FILLED_STACK = 0x8000 };

static u64 copied_bytes, stack_top;

static void add_region(u64 start, u64 end, u64 is_system) {
    if (start >= end || state->region_count == MAX_REGIONS) return;
    state->regions[state->region_count++] = (struct region){start & -8ul, end - (start & -8ul), 0, is_system};
    copied_bytes += end - start;
}

static int add_regions(struct dl_phdr_info *file, size_t size, void *systems) {
    static const char *const names[] = {"/libc.so", "/libm.so", "/ld-linux", "/libstdc++", "/libc++", "/libgcc_s"};
    u64 is_system = 0, read_only_end = 0, *count = systems;
    for (size = 0; size < sizeof names / sizeof *names; size++) is_system |= !!strstr(file->dlpi_name, names[size]);
    const ElfW(Phdr) *const first = file->dlpi_phdr, *const end = first + file->dlpi_phnum;
    for (const ElfW(Phdr) *it = first; it < end; it++)
        if (it->p_type == PT_GNU_RELRO) read_only_end = file->dlpi_addr + it->p_vaddr + it->p_memsz;
    for (const ElfW(Phdr) *it = first; it < end; it++) {
        u64 start = file->dlpi_addr + it->p_vaddr, local = (u64)file->dlpi_tls_data;
        if (it->p_type == PT_TLS && local) add_region(local, local + it->p_memsz, is_system);
        if (it->p_type != PT_LOAD) continue;
        if (it->p_flags & PF_W) add_region(start > read_only_end ? start : read_only_end, start + it->p_memsz, is_system);
        if (it->p_flags & PF_X && is_system && *count < 7) state->system_code[(*count)++] = (struct span){start, start + it->p_memsz};
    }
    return 0;
}

static void take_snapshot(void) {
    dl_iterate_phdr(add_regions, &(u64){0});
    add_region(EARLY_HEAP, EARLY_HEAP + early_used, 1);
    is_serving = 1;
    for (struct region *it = state->regions; it < state->regions + state->region_count && copied_bytes <= MOST_COPIED; it++)
        it->copy = (u64)memcpy((void *)reserve(0, it->size, PROT_READ | PROT_WRITE), (void *)it->start, it->size);
}

static void remove_files(void) {
    u64 entries[512];
    int folder = syscall(SYS_open, ".", O_RDONLY);
    long size = syscall(SYS_getdents64, folder, entries, sizeof entries);
    for (long at = 0; at < size;) {
        const struct dirent64 *entry = (const void *)((u8 *)entries + at);
        if (strcmp(entry->d_name, ".") && strcmp(entry->d_name, ".."))
            syscall(SYS_unlinkat, folder, entry->d_name, entry->d_type == DT_DIR ? AT_REMOVEDIR : 0);
        at += entry->d_reclen;
    }
    if (syscall(SYS_close_range, 3, ASIDE - 1, 0))
        for (int descriptor = 3; descriptor < 64; descriptor++) close(descriptor);
}

static void undo_run(void) {
    for (const struct region *it = state->regions; it < state->regions + state->region_count && state->runs; it++)
        memcpy((void *)it->start, (void *)it->copy, it->size);
    if (state->has_files || !state->runs) remove_files();
    empty_heap();
    state->slot_count = state->buffer_count = state->failing = state->has_thrown = state->has_files = 0;
}

static enum cause cause_of_fault(const siginfo_t *about, u64 rsp) {
    u64 address = (u64)about->si_addr, buffer = buffer_at(address);
    if (about->si_code == SI_KERNEL) return shared->order.guard == GUARD_AFTER ? MISALIGNED : WILD_POINTER;
    if (address < 16 * PAGE) return NULL_POINTER;
    if (address - (rsp - 16 * PAGE) < 32 * PAGE) return STACK_OVERFLOW;
    if (buffer != NONE) {
        outcome()->position = shared->buffers[buffer][0];
        return address - state->buffers[buffer].start < state->buffers[buffer].size ? CONSTANT_WRITTEN : BUFFER_OVERRUN;
    }
    if (address - GUARDED_HEAP >= state->guarded_used) return WILD_POINTER;
    const struct block *block = block_before(address | (PAGE - 1));
    return block && block->is_freed && address < block->start + block->size + PAGE ? USE_AFTER_FREE : HEAP_OVERRUN;
}

static void on_signal(int signal, siginfo_t *about, void *context) {
    static const u8 by_dwarf_number[17] = {
        REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI, REG_RBP, REG_RSP, REG_R8,
        REG_R9, REG_R10, REG_R11, REG_R12, REG_R13, REG_R14, REG_R15, REG_RIP,
    };
    greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
    u64 rsp = registers[REG_RSP], is_tick = signal == SIGPROF || signal == SIGALRM;
    if (is_tick) {
        if (state->watched_run != state->runs) state->ticks[0] = state->ticks[1] = 0;
        state->watched_run = state->runs;
        u64 most = signal == SIGPROF ? shared->order.ticks : SECONDS_BLOCKED + shared->order.ticks / 10;
        if (!state->in_run || ++state->ticks[signal == SIGPROF] <= most) return;
    }
    for (int index = 0; index < MAX_TRAPS && signal == SIGTRAP; index++) {
        if (shared->setup.traps[index].start != (u64)registers[REG_RIP] - 1) continue;
        registers[REG_RIP] = shared->setup.traps[index].end;
        return;
    }
    struct result *result = outcome();
    if (signal == SIGSEGV || signal == SIGBUS) result->cause = cause_of_fault(about, rsp);
    if (signal == SIGABRT) result->cause = ABORT;
    if (signal == SIGFPE) result->cause = DIVISION;
    result->rip = registers[REG_RIP];
    result->is_write = registers[REG_ERR] >> 1 & 1;
    if (shared->order.observes) {
        for (int index = 0; index < 17; index++) shared->registers[index] = registers[by_dwarf_number[index]];
        u64 is_readable = result->cause != STACK_OVERFLOW && stack_top - rsp < 8 << 20;
        shared->stack_size = is_readable ? smaller(stack_top - rsp, STACK_COPY) : 0;
        memcpy(shared->stack, (void *)rsp, shared->stack_size);
    }
    /* The C library may hold a lock, or have a clean-up pending in its thread. */
    state->is_spoilt |= is_system_code(registers[REG_RIP]);
    sigset_t none = {0};
    sigprocmask(SIG_SETMASK, &none, 0);
    end_run(is_tick ? HUNG : CRASHED);
}

static void catch_signals(void) {
    static const int signals[] = {SIGSEGV, SIGBUS, SIGILL, SIGTRAP, SIGABRT, SIGFPE, SIGPROF, SIGALRM};
    struct sigaction action = {.sa_sigaction = on_signal, .sa_flags = SA_SIGINFO | SA_ONSTACK | SA_RESTART};
    sigaddset(&action.sa_mask, SIGPROF);
    sigaddset(&action.sa_mask, SIGALRM);
    sigaltstack(&(stack_t){.ss_sp = state->signal_stack, .ss_size = sizeof state->signal_stack}, 0);
    for (u64 index = 0; index < sizeof signals / sizeof *signals; index++) sigaction(signals[index], &action, 0);
}

static void finish(enum ending ending) {
    struct order *order = &shared->order;
    outcome()->ending = ending;
    order->cursor += ((const struct run *)(shared->runs + order->cursor))->size;
    order->next++;
    shared->running = 0;
}

static __attribute__((noinline)) void fill_stack(void) {
    u8 frames[FILLED_STACK];
    memset(frames, shared->order.fill, sizeof frames);
    __asm__ volatile("" : : "r"(frames) : "memory");
}

static void run_next(void) {
    undo_run();
    *outcome() = (struct result){.ending = CRASHED, .position = NONE};
    shared->noted = shared->stack_size = 0;
    shared->running = 1;
    state->runs++;
    int escaped = sigsetjmp(state->escape, 0);
    if (!escaped) {
        if (shared->order.observes) fill_stack();
        state->in_run = 1;
        run_test((const struct run *)(shared->runs + shared->order.cursor));
    }
    state->in_run = 0;
    outcome()->call = state->call;
    finish(escaped ? escaped - 1 : RETURNED);
}

static _Noreturn void quit(void) {
    for (;;) syscall(SYS_exit_group, 0);
}

/* Ends the worker when the next run needs another. */
static void run_batch(void) {
    const struct order *order = &shared->order;
    while (order->next < order->count) {
        int is_spoilt = state->is_spoilt || copied_bytes > MOST_COPIED || state->runs >= RUNS_OF_A_WORKER;
        if (state->runs && (is_spoilt || (order->fresh && order->next == 0))) quit();
        if (!((int (*)(void))shared->setup.begin_run)()) return;
        run_next();
    }
}

static _Noreturn void work(void) {
    setitimer(ITIMER_PROF, &(struct itimerval){{0, TICK_MICROSECONDS}, {0, TICK_MICROSECONDS}}, 0);
    setitimer(ITIMER_REAL, &(struct itimerval){{1, 0}, {1, 0}}, 0);
    for (;;) {
        char byte = 0;
        if (!shared->pending) {
            long received = read(shared->setup.requests, &byte, 1);
            shared->closed = received == 0;
            if (received != 1) quit();
            shared->pending = 1;
        }
        run_batch();
        shared->pending = 0;
        /* If the library has closed the pipe, the next worker replies. */
        if (write(shared->setup.replies, &byte, 1) != 1) shared->pending = 1, quit();
    }
}

static void move_aside(u64 *descriptor) {
    int moved = fcntl(*descriptor, F_DUPFD, ASIDE);
    if (moved < 0) quit();
    close(*descriptor);
    *descriptor = moved;
}

static void map_memory(void) {
    reserve(STATE_ADDRESS, sizeof *state, PROT_READ | PROT_WRITE);
    reserve(GUARDED_HEAP, HEAP_BYTES, PROT_NONE);
    reserve(PLAIN_HEAP, HEAP_BYTES, PROT_READ | PROT_WRITE);
    for (u64 index = 0; index < MAX_BUFFERS; index++) {
        u64 offset = SHARED_SIZE + index * BUFFER_BYTES, at = index * BUFFER_STRIDE;
        int flags = MAP_SHARED | MAP_FIXED_NOREPLACE, file = shared->setup.memory;
        mmap((void *)(BUFFERS + at), BUFFER_BYTES, PROT_READ | PROT_WRITE, flags, file, offset);
        mmap((void *)(CONSTANTS + at), BUFFER_BYTES, PROT_READ, flags, file, offset);
    }
    close(shared->setup.memory);
}

int main(void) {
    stack_top = (u64)__builtin_frame_address(0);
    map_memory();
    look_up_functions();
    catch_signals();
    if (shared->setup.stop_at != NONE) take_snapshot(), run_next(), quit();
    move_aside(&shared->setup.requests);
    move_aside(&shared->setup.replies);
    take_snapshot();
    while (!shared->closed) {
        int status = 0, worker = fork();
        if (worker < 0) break;
        if (worker == 0) work();
        while (waitpid(worker, &status, 0) < 0 && errno == EINTR) {}
        if (shared->running) finish(outcome()->ending);
        else if (status) break;
    }
    quit();
}
