/* Turns crashes and hangs into endings, and notes which of the subject's pages a call writes to. */

/* The starts of the kernel's siginfo and ucontext. */
struct cause {
    int signal, error, code;
    u64 address;
};
struct context {
    u64 flags, link, stack[3], r8_to_rsi[10], rbp, rbx_to_rcx[4], rsp, rip, eflags, segments, error;
};

enum { TICK = 4000000, TICKS_WHILE_BLOCKED = 50 };

static void set_ticking(u64 on) {
    volatile u64 interval_and_first[4];
    for (int index = 0; index < 4; index++) interval_and_first[index] = index % 2 * on * TICK;
    state->ticking = on;
    call4(timer_settime, state->timer, 0, interval_and_first, 0);
}

static u64 cpu_time(void) {
    const int this_thread = 3;
    u64 time[2];
    call3(clock_gettime, this_thread, time, 0);
    return time[0] * 1000000000 + time[1];
}

/* Whether the call that is running has had its time. CPU time, so that a busy machine is no matter. */
static int is_overdue(void) {
    if (state->watched_call != state->calls) {
        state->watched_call = state->calls;
        state->watched_since = cpu_time();
        state->watched_ticks = 0;
        return 0;
    }
    u64 limit = shared->order.time_limit;
    return cpu_time() - state->watched_since >= limit || ++state->watched_ticks > TICKS_WHILE_BLOCKED + limit / TICK;
}

/* The subject's data is read-only until it is first written to; then a copy of the page is kept. */
static int note_write(u64 address) {
    u64 page = address & -PAGE;
    for (u64 index = 0; index < state->dirty_count; index++)
        if (state->dirty[index] == page) return 0;
    for (int index = 0; index < MAX_SPANS && !shared->setup.isolated; index++) {
        struct span *data = &shared->setup.data[index];
        if (page < data->start || page >= data->end) continue;
        call3(mprotect, page, PAGE, READ_WRITE);
        if (state->dirty_count < MAX_DIRTY) {
            copy(state->snapshots + PAGE * state->dirty_count, page, PAGE);
            state->dirty[state->dirty_count++] = page;
        }
        return 1;
    }
    return 0;
}

static int leave_old_code(struct context *context) {
    for (int index = 0; index < MAX_TRAPS; index++) {
        if (shared->setup.traps[index].start != context->rip - 1) continue;
        context->rip = shared->setup.traps[index].end;
        return 1;
    }
    return 0;
}

static void on_signal(int signal, struct cause *cause, struct context *context) {
    if (signal == SIGTICK) {
        if (!shared->pending) set_ticking(0);
        if (!state->in_call || !is_overdue()) return;
    }
    if (signal == SIGSEGV && note_write(cause->address)) return;
    if (signal == SIGTRAP && leave_old_code(context)) return;
    if (!state->in_call) quit(128 + signal);
    shared->report.fault = 0;
    const int by_the_kernel = 0x80;
    if (signal == SIGSEGV && cause->code > 0 && cause->code != by_the_kernel)
        shared->report.fault = cause->address << 2 >> 2 | PAGE_FAULT | (context->error & 2 ? WRITE_FAULT : 0);
    shared->report.rip = context->rip;
    shared->report.rsp = context->rsp;
    shared->report.rbp = context->rbp;
    /* The tick is blocked while a handler runs, and this one does not return. */
    const long set_mask = 2;
    u64 none = 0;
    state->in_call = 0;
    call4(rt_sigprocmask, set_mask, &none, 0, sizeof none);
    end_call(signal == SIGTICK ? HUNG : CRASHED, signal);
}

static void catch_signals(void) {
    const u64 siginfo_restorer_onstack_restart = 0x1c000004;
    const u64 ill_trap_abrt_bus_fpe_segv = 0x9f0;
    volatile u64 stack[3], action[4];
    stack[0] = SIGNAL_STACK, stack[1] = 0, stack[2] = SIGNAL_STACK_BYTES;
    call3(sigaltstack, stack, 0, 0);
    action[0] = (u64)on_signal, action[1] = siginfo_restorer_onstack_restart;
    action[2] = (u64)return_from_signal, action[3] = 1ul << (SIGTICK - 1);
    for (int signal = 1; signal <= SIGTICK; signal++)
        if ((ill_trap_abrt_bus_fpe_segv | 1ul << SIGTICK) >> signal & 1) call4(rt_sigaction, signal, action, 0, 8);
}

static void create_timer(void) {
    const int monotonic = 1;
    int event[16];
    fill((u64)event, 0, sizeof event);
    event[2] = SIGTICK;
    call3(timer_create, monotonic, event, &state->timer);
}
