/* Runs a whole program again and again from a snapshot, inside the program's own process.
 *
 * The server forks a runner, which takes one job after another and puts memory, descriptors and
 * signal settings back after each. A seccomp filter turns every system call that could leave
 * anything else behind into SIGSYS. The runner emulates the common ones, and ends at any other:
 * the server then does that job again in a plain forked child.
 *
 * This is copied into the process as it is. It has no data of its own and calls no library.
 * src/subjects/program/executor/protocol.rs is the other side of the layouts below. */

#include <stdint.h>

typedef uint8_t u8;
typedef uint32_t u32;
typedef uint64_t u64;

#include "system.h"

/* Just below where the kernel loads a program, since every sanitizer leaves that range to it. */
#define CODE 0x551000000000ul
#define CODE_BYTES 0x10000ul
#define STATE_ADDRESS 0x551000100000ul
#define STATE ((struct state *)STATE_ADDRESS)
#define SIGNAL_STACK 0x551000140000ul
#define STACK_BYTES 0x40000ul
#define STACK_TOP 0x5510001c0000
#define BATCH_ADDRESS 0x551000200000ul
#define BATCH ((volatile struct batch *)BATCH_ADDRESS)
#define COPIES 0x551010000000ul

#define TEXT(value) #value
#define NUMBER(value) TEXT(value)

#define REQUESTS (STATE->first_descriptor)
#define REPLIES (REQUESTS + 1)
#define NOWHERE (REQUESTS + 2)

enum { PAGE = 4096, MAX_JOBS = 64, MAX_REGIONS = 128, MAX_MAPPINGS = 256, SIGNALS = 64 };
enum { MAX_FILTER = 512, MAX_VARIABLES = 8 };
enum { HEAP_BYTES = 256 << 20, LONG_HEAP = 2 << 20, RUNNER_LIFE = 4096, SLACK_PAGES = 96 };
enum { NO_STDIN, STDIN_FILE, STDIN_PIPE };
enum { CHANGED_FILES = 1, FORKED = 2, SPAWNS = 4 };

/* From the kernel's x86-64 ABI. */
enum { SIGILL = 4, SIGBUS = 7, SIGFPE = 8, SIGKILL = 9, SIGSTOP = 19, SIGSYS = 31 };
enum { SIG_BLOCK, SIG_UNBLOCK, SIG_SETMASK, SS_DISABLE = 2 };
enum { SA_SIGINFO = 4, SA_RESTORER = 0x4000000, SA_ONSTACK = 0x8000000, SA_NODEFER = 0x40000000 };
enum { MAP_RESERVED_HERE = 0x104022 }; /* private, anonymous, noreserve, fixed_noreplace */
enum { MAP_FIXED = 0x10, MREMAP_FIXED = 2, MADV_DONTNEED = 4, F_SETPIPE_SZ = 1031 };
enum { PR_SET_CHILD_SUBREAPER = 36, PR_SET_NO_NEW_PRIVS = 38, PR_SET_THP_DISABLE = 41 };
enum { ECHILD = 10, EINVAL = 22, ENOSYS = 38, WNOHANG = 1, WALL = 0x40000000, CLONE_THREAD = 0x10000 };
/* The order of registers in a signal's context, which the snapshot uses too. */
enum { R8, R9, R10, R11, R12, R13, R14, R15, RDI, RSI, RBP, RBX, RDX, RAX, RCX, RSP, RIP, FLAGS };

struct job {
    u32 arguments, text_start, text_bytes, stdin_kind;
    u32 status, run, effects, variables;
};

/* Shared with the generator, which touches it only between a reply and the next request. */
struct batch {
    u32 count, next, runs_begun, busy, running, has_strays;
    u32 error, unused; /* Why the server could not go on, as an errno. */
    struct job jobs[MAX_JOBS];
    char text[];
};

struct region {
    u64 start, end, is_anonymous;
};

struct action {
    u64 handler, flags, restorer, mask;
};

struct signals {
    struct action actions[SIGNALS];
    u64 mask;
};

struct state {
    /* Written by the generator. */
    u64 registers[FLAGS + 1];
    int (*begin_run)(void);
    u64 takes_arguments, region_count, filter_length, folder_length, first_descriptor;
    struct region regions[MAX_REGIONS];
    u64 filter[MAX_FILTER];
    char folder[4096];

    u8 floating_point[512] __attribute__((aligned(16)));
    u64 umask, first_break, program_break, highest_break, runs, fewest_pages, mapping_count;
    struct signals first_signals, signals;
    struct region mappings[MAX_MAPPINGS];
    u8 resident[4096];
};

#ifdef SHARE
#include "share.h"
void share(void) {
    ADDRESS(CODE); ADDRESS(CODE_BYTES); ADDRESS(STATE_ADDRESS); ADDRESS(STACK_TOP);
    ADDRESS(BATCH_ADDRESS);
    COUNT(MAX_JOBS); COUNT(MAX_REGIONS); COUNT(MAX_FILTER); COUNT(MAX_VARIABLES);
    NUMBER32(NO_STDIN); NUMBER32(STDIN_FILE); NUMBER32(STDIN_PIPE);
    NUMBER32(CHANGED_FILES); NUMBER32(FORKED); NUMBER32(SPAWNS);
    FIELD(batch, count); FIELD(batch, next); FIELD(batch, runs_begun); FIELD(batch, has_strays);
    FIELD(batch, jobs); FIELD(batch, text); FIELD(batch, error);
    SIZE(job); FIELD(job, arguments); FIELD(job, text_start); FIELD(job, text_bytes);
    FIELD(job, stdin_kind); FIELD(job, status); FIELD(job, run); FIELD(job, effects); FIELD(job, variables);
    FIELD(state, registers); FIELD(state, begin_run); FIELD(state, takes_arguments);
    FIELD(state, region_count); FIELD(state, filter_length); FIELD(state, folder_length);
    FIELD(state, regions); FIELD(state, filter); FIELD(state, folder); FIELD(state, first_descriptor);
    SIZE(region); FIELD(region, start); FIELD(region, end); FIELD(region, is_anonymous);
}
#endif

__asm__(".text\n"
        "start:\n"
        "  movabs $" NUMBER(STACK_TOP) ", %rsp\n"
        "  call serve\n"
        "run_next_on_fresh_stack:\n"
        "  movabs $" NUMBER(STACK_TOP) ", %rsp\n"
        "  call run_next\n"
        "return_from_signal:\n"
        "  mov $15, %eax\n"
        "  syscall\n"
        /* A system call spoils rcx and r11, so the snapshot has no need of them. */
        "resume:\n"
        "  mov %rdi, %r11\n"
        "  pushq 136(%r11); popfq\n"
        "  mov 0(%r11), %r8; mov 8(%r11), %r9; mov 16(%r11), %r10; mov 32(%r11), %r12\n"
        "  mov 40(%r11), %r13; mov 48(%r11), %r14; mov 56(%r11), %r15; mov 64(%r11), %rdi\n"
        "  mov %rsi, %rsp; mov 72(%r11), %rsi; mov 80(%r11), %rbp; mov 88(%r11), %rbx\n"
        "  mov 96(%r11), %rdx; mov 104(%r11), %rax; mov 128(%r11), %rcx\n"
        "  jmp *%rcx\n");

#pragma GCC visibility push(hidden)
_Noreturn void run_next_on_fresh_stack(void);
_Noreturn void resume(const u64 *registers, u64 stack);
void return_from_signal(void);
#pragma GCC visibility pop

#define CALL_(name, a, b, c, d, e, f, ...) \
    call6(name, (u64)(a), (u64)(b), (u64)(c), (u64)(d), (u64)(e), (u64)(f))
#define CALL(name, ...) CALL_(__NR_##name, __VA_ARGS__, 0, 0, 0, 0, 0, 0)

#define COPY(to, from, bytes) copy((u64)(to), (u64)(from), bytes)

static u64 page_end(u64 address) {
    return (address + PAGE - 1) & -(u64)PAGE;
}

/* Memory. */

enum direction { SAVE, RESTORE, CLEAR };

/* Returns how many pages it moved. An anonymous page that is not resident is still all zeros. */
static u64 move_pages(u64 start, u64 end, int is_anonymous, u64 saved, enum direction direction) {
    u8 *resident = STATE->resident;
    u64 moved = 0;
    while (start < end) {
        u64 pages = (end - start) / PAGE;
        if (pages > sizeof STATE->resident) pages = sizeof STATE->resident;
        int knows = is_anonymous && CALL(mincore, start, pages * PAGE, resident) == 0;
        for (u64 page = 0; page < pages; page++, start += PAGE, saved += PAGE) {
            if (knows && !(resident[page] & 1)) continue;
            if (direction == SAVE) copy(saved, start, PAGE);
            else if (direction == RESTORE) copy(start, saved, PAGE);
            else fill(start, 0, PAGE);
            moved++;
        }
    }
    return moved;
}

static u64 move_regions(enum direction direction) {
    u64 saved = COPIES, moved = 0;
    for (u64 index = 0; index < STATE->region_count; index++) {
        struct region *region = &STATE->regions[index];
        u64 bytes = region->end - region->start;
        moved += move_pages(region->start, region->end, region->is_anonymous, saved, direction);
        saved += bytes;
    }
    return moved;
}

/* Without room for the copies, as under `ulimit -v`, every job is forked. */
static void save_regions(void) {
    u64 bytes = 0;
    for (u64 index = 0; index < STATE->region_count; index++)
        bytes += STATE->regions[index].end - STATE->regions[index].start;
    if (CALL(mmap, COPIES, bytes, READ_WRITE, MAP_RESERVED_HERE, -1) < 0) STATE->region_count = 0;
    move_regions(SAVE);
}

/* Makes the heap's pages from `start` to `end` read as zeros, as new ones do. */
static u64 clear_heap(u64 start, u64 end) {
    start = page_end(start), end = page_end(end);
    if (start < end && end - start > LONG_HEAP) {
        CALL(madvise, start + LONG_HEAP, end - start - LONG_HEAP, MADV_DONTNEED);
        end = start + LONG_HEAP;
    }
    return move_pages(start, end, 1, 0, CLEAR);
}

/* Jobs. */

static volatile struct job *job(void) {
    return &BATCH->jobs[BATCH->next % MAX_JOBS];
}

/* Replies once the batch is done, and waits for the next, until there is a job to do. */
static void await_job(void) {
    char token = 0;
    while (!BATCH->busy || BATCH->next >= BATCH->count) {
        if (BATCH->busy) {
            BATCH->busy = 0;
            CALL(write, REPLIES, &token, 1);
        }
        if (CALL(read, REQUESTS, &token, 1) != 1) quit(0);
        BATCH->busy = 1;
    }
}

/* If the probes' log is full, the batch ends early. */
static int begin_job(void) {
    if (!STATE->begin_run()) {
        BATCH->count = BATCH->next;
        return 0;
    }
    job()->run = BATCH->runs_begun++;
    return 1;
}

static void pipe_stdin(void) {
    int ends[2] = {-1, -1};
    long size = CALL(lseek, 0, 0, 2);
    long offset = 0;
    if (CALL(pipe, ends) < 0) return;
    if (size <= 16 * PAGE || CALL(fcntl, ends[1], F_SETPIPE_SZ, size) >= size) {
        while (offset < size && CALL(sendfile, ends[1], 0, &offset, size - offset) > 0) {}
        CALL(dup2, ends[0], 0);
    } else {
        CALL(lseek, 0, 0, 0);
    }
    CALL(close, ends[0]);
    CALL(close, ends[1]);
}

/* Job 7 works in the folder `07`, and its stdin is the file `07i`. */
static void open_inputs(void) {
    volatile char *name = STATE->folder + STATE->folder_length;
    u32 number = BATCH->next % MAX_JOBS;
    name[0] = '0' + number / 10, name[1] = '0' + number % 10, name[2] = 0;
    CALL(chdir, STATE->folder);
    name[2] = 'i', name[3] = 0;
    CALL(close, 0);
    if (job()->stdin_kind == NO_STDIN || CALL(open, STATE->folder, 0) < 0) CALL(dup2, NOWHERE, 0);
    else if (job()->stdin_kind == STDIN_PIPE) pipe_stdin();
}

/* Builds a process's first stack anew below `first`, with the job's arguments after argv[0]. Its
 * variables replace the placeholders with which the environment begins, also where `environ` points. */
static u64 push_arguments(u64 *first) {
    u64 *environment = first + first[0] + 2, *inherited = environment + MAX_VARIABLES, *end = inherited;
    while (*end++) {}
    u64 count = job()->arguments, bytes = job()->text_bytes, variables = job()->variables;
    u64 entries = variables + (end - inherited);
    while (end += 2, end[-2]) {}
    char *text = (char *)first - bytes;
    COPY(text, BATCH->text + job()->text_start, bytes);
    u64 *stack = (u64 *)(((u64)text - 8 * (count + 3 + variables + (end - inherited))) & -16ul);
    stack[0] = count + 1;
    stack[1] = first[1];
    stack[2 + count] = 0;
    for (u64 index = 0; index < count + variables; index++) {
        stack[2 + index + (index >= count)] = (u64)text;
        while (*(volatile char *)text++) {}
    }
    COPY(stack + 3 + count + variables, inherited, 8 * (end - inherited));
    COPY(environment, stack + 3 + count, 8 * entries);
    return (u64)stack;
}

static _Noreturn void start_program(void) {
    u64 stack = STATE->registers[RSP];
    if (STATE->takes_arguments) stack = push_arguments((u64 *)stack);
    __asm__ volatile("fxrstor64 %0" : : "m"(STATE->floating_point));
    resume(STATE->registers, stack);
}

/* The runner. */

EXPORT _Noreturn void run_next(void) {
    do {
        await_job();
        if (job()->effects & FORKED) quit(0);
    } while (!begin_job());
    COPY(&STATE->signals, &STATE->first_signals, sizeof STATE->signals);
    STATE->program_break = STATE->highest_break = STATE->first_break;
    open_inputs();
    BATCH->running = 1;
    start_program();
}

/* `status` is as `wait` would give it. */
static _Noreturn void finish_job(u32 status) {
    job()->status = status;
    BATCH->running = 0;
    BATCH->next++;
    CALL(close_range, 3, REQUESTS - 1);
    CALL(dup2, NOWHERE, 1);
    CALL(dup2, NOWHERE, 2);
    CALL(umask, STATE->umask);
    while (STATE->mapping_count) {
        struct region *mapping = &STATE->mappings[--STATE->mapping_count];
        CALL(munmap, mapping->start, mapping->end - mapping->start);
    }
    u64 pages = move_regions(RESTORE) + clear_heap(STATE->first_break, STATE->highest_break);
    /* A page that one run has touched must be put back after every later one. */
    if (!STATE->runs++ || pages < STATE->fewest_pages) STATE->fewest_pages = pages;
    int has_grown = pages > STATE->fewest_pages + SLACK_PAGES && STATE->runs >= MAX_JOBS;
    if (has_grown || STATE->runs == RUNNER_LIFE) quit(0);
    run_next_on_fresh_stack();
}

/* Leaves the job to the server. */
static _Noreturn void give_up(void) {
    quit(0);
}

static long note_mapping(long address, u64 bytes) {
    if (address < 0) return address;
    if (STATE->mapping_count == MAX_MAPPINGS) give_up();
    struct region *mapping = &STATE->mappings[STATE->mapping_count++];
    mapping->start = address, mapping->end = page_end(address + bytes);
    return address;
}

static void require_own_mapping(u64 start, u64 bytes) {
    for (u64 index = 0; index < STATE->mapping_count; index++) {
        struct region *mapping = &STATE->mappings[index];
        if (mapping->start <= start && start < mapping->end && bytes <= mapping->end - start) return;
    }
    give_up();
}

static u64 move_break(u64 wanted) {
    if (!wanted) return STATE->program_break;
    if (wanted < STATE->first_break || wanted - STATE->first_break > HEAP_BYTES) give_up();
    clear_heap(wanted, STATE->program_break);
    if (wanted > STATE->highest_break) STATE->highest_break = wanted;
    return STATE->program_break = wanted;
}

/* The program's handlers are only noted. If one of them should run, the job is given up. */
static long change_action(u64 signal, const struct action *new, struct action *old) {
    if (signal - 1 >= SIGNALS || (new && (signal == SIGKILL || signal == SIGSTOP))) return -EINVAL;
    struct action *action = &STATE->signals.actions[signal - 1], before;
    COPY(&before, action, sizeof before);
    if (new) COPY(action, new, sizeof before);
    if (old) COPY(old, &before, sizeof before);
    return 0;
}

static long change_mask(int how, const u64 *new, u64 *old) {
    u64 before = STATE->signals.mask;
    if (new && (unsigned)how > SIG_SETMASK) return -EINVAL;
    if (new && how == SIG_BLOCK) STATE->signals.mask |= *new;
    if (new && how == SIG_UNBLOCK) STATE->signals.mask &= ~*new;
    if (new && how == SIG_SETMASK) STATE->signals.mask = *new;
    if (old) *old = before;
    return 0;
}

static long pass_on(const u64 *r) {
    return call6(r[RAX], r[RDI], r[RSI], r[RDX], r[R10], r[R8], r[R9]);
}

static long emulate(const u64 *r) {
    switch (r[RAX]) {
    case __NR_exit:
    case __NR_exit_group: finish_job((r[RDI] & 0xff) << 8);
    case __NR_brk: return move_break(r[RDI]);
    case __NR_mmap:
        if (r[R10] & MAP_FIXED) require_own_mapping(r[RDI], r[RSI]);
        return note_mapping(pass_on(r), r[RSI]);
    case __NR_mremap:
        if (r[R10] & MREMAP_FIXED) give_up();
        require_own_mapping(r[RDI], r[RSI]);
        return note_mapping(pass_on(r), r[RDX]);
    case __NR_munmap:
    case __NR_mprotect:
    case __NR_madvise: require_own_mapping(r[RDI], r[RSI]); return pass_on(r);
    case __NR_rt_sigaction: return change_action(r[RDI], (void *)r[RSI], (void *)r[RDX]);
    case __NR_rt_sigprocmask: return change_mask(r[RDI], (void *)r[RSI], (void *)r[RDX]);
    case __NR_sigaltstack:
        if (r[RSI]) fill(r[RSI], 0, 24), ((int *)r[RSI])[2] = SS_DISABLE;
        return 0;
    case __NR_prlimit64:
        if (r[RDX]) give_up();
        return pass_on(r);
    /* Fixed bytes let a program that seeds a hash table repeat itself. */
    case __NR_getrandom:
        for (u64 at = 0; at < r[RSI]; at++) ((volatile u8 *)r[RDI])[at] = at * 167 + 13;
        return r[RSI];
    case __NR_clone3:
    case __NR_rseq: return -ENOSYS;
    /* The sandbox takes longer over these than a whole run lasts, and the file is thrown away. */
    case __NR_fchmod:
    case __NR_fchown: return 0;
    case __NR_utimensat:
        if (!r[RSI]) return 0;
        __attribute__((fallthrough));
    case __NR_open: case __NR_openat: case __NR_creat: case __NR_truncate:
    case __NR_unlink: case __NR_unlinkat: case __NR_rmdir: case __NR_mkdir: case __NR_mkdirat:
    case __NR_rename: case __NR_renameat: case __NR_renameat2:
    case __NR_link: case __NR_linkat: case __NR_symlink: case __NR_symlinkat:
    case __NR_chmod: case __NR_fchmodat: case __NR_utime: case __NR_utimes:
    case __NR_chown: case __NR_lchown: case __NR_fchownat:
        job()->effects |= CHANGED_FILES;
        return pass_on(r);
    case __NR_clone:
        if (r[RDI] & CLONE_THREAD) give_up();
        __attribute__((fallthrough));
    case __NR_fork: case __NR_vfork: case __NR_execve:
        job()->effects |= SPAWNS;
        give_up();
    default: give_up();
    }
}

static void on_signal(int signal, void *information, void *context) {
    (void)information;
    u64 *registers = (u64 *)context + 5;
    if (!BATCH->running || registers[RIP] - CODE < CODE_BYTES) give_up();
    if (signal == SIGSYS) {
        registers[RAX] = emulate(registers);
        return;
    }
    /* The routine that cuts an endless run off lies just after `begin_run`. */
    int is_cut_off = signal == SIGILL && registers[RIP] - (u64)STATE->begin_run < PAGE;
    if (!is_cut_off && STATE->signals.actions[signal - 1].handler) give_up();
    finish_job(signal);
}

static void catch(int signal) {
    struct action action;
    action.handler = (u64)on_signal, action.restorer = (u64)return_from_signal, action.mask = 0;
    action.flags = SA_SIGINFO | SA_RESTORER | SA_ONSTACK | SA_NODEFER;
    CALL(rt_sigaction, signal, &action, 0, 8);
}

static _Noreturn void become_runner(void) {
    volatile u64 stack[3], program[2], no_signals = 0;
    stack[0] = SIGNAL_STACK, stack[1] = 0, stack[2] = STACK_BYTES;
    program[0] = STATE->filter_length, program[1] = (u64)STATE->filter;
    CALL(sigaltstack, stack, 0);
    catch(SIGSYS), catch(SIGILL), catch(SIGSEGV), catch(SIGBUS), catch(SIGFPE);
    CALL(rt_sigprocmask, SIG_SETMASK, &no_signals, 0, 8);
    u64 heap_end = STATE->first_break + HEAP_BYTES;
    if ((u64)CALL(brk, heap_end) != heap_end || CALL(prctl, PR_SET_NO_NEW_PRIVS, 1) < 0 ||
        CALL(seccomp, 1, 0, program) < 0)
        quit(1);
    run_next();
}

/* The server. */

static int wait_for(long child) {
    int status = 0;
    if (child < 0) BATCH->error = -child, quit(1);
    while (CALL(wait4, child, &status, WALL) == -EINTR) {}
    return status;
}

static void fork_job(void) {
    job()->effects |= CHANGED_FILES | FORKED;
    long child = CALL(fork, 0);
    if (!child) {
        open_inputs();
        CALL(close_range, REQUESTS, NOWHERE);
        CALL(rt_sigprocmask, SIG_SETMASK, &STATE->first_signals.mask, 0, 8);
        start_program();
    }
    job()->status = wait_for(child);
    BATCH->next++;
    long orphan;
    while ((orphan = CALL(wait4, -1, 0, WALL | WNOHANG)) > 0) {}
    /* What the job left running would write into the logs of later ones. */
    if (orphan != -ECHILD) BATCH->has_strays = 1, BATCH->count = BATCH->next;
}

EXPORT _Noreturn void serve(void) {
    volatile u64 all_signals = ~0ul;
    __asm__ volatile("fxsave64 %0" : "=m"(STATE->floating_point));
    CALL(rt_sigprocmask, SIG_SETMASK, &all_signals, &STATE->first_signals.mask, 8);
    for (int signal = 1; signal <= SIGNALS; signal++)
        CALL(rt_sigaction, signal, 0, &STATE->first_signals.actions[signal - 1], 8);
    CALL(prctl, PR_SET_CHILD_SUBREAPER, 1);
    CALL(prctl, PR_SET_THP_DISABLE, 1);
    STATE->first_break = CALL(brk, 0);
    STATE->umask = CALL(umask, 0);
    CALL(umask, STATE->umask);
    save_regions();
    for (int can_reset = STATE->region_count != 0;;) {
        await_job();
        if (BATCH->running && job()->effects & CHANGED_FILES) {
            /* The attempt that was given up has spoilt the job's files. */
            BATCH->running = 0, BATCH->count = BATCH->next;
            job()->effects |= FORKED;
        } else if (BATCH->running || job()->effects & FORKED || !can_reset) {
            BATCH->running = 0;
            if (begin_job()) fork_job();
        } else {
            long runner = CALL(fork, 0);
            if (!runner) become_runner();
            can_reset = !wait_for(runner) || BATCH->running;
        }
    }
}
