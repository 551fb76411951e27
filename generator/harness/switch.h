/* Enters the function on its own stack, and comes back from wherever it ends. */

#define HIDDEN __attribute__((visibility("hidden")))
#define TEXT(value) #value
#define NUMBER(value) TEXT(value)

/* Returns an ending in its low half, and a status or a signal in its high half. */
HIDDEN u64 enter(const struct call *call, u64 function, struct report *report, u64 *resume, u64 stack);
HIDDEN _Noreturn void unwind(u64 result, u64 resume);
HIDDEN void return_from_signal(void);

__asm__(".text\n"
        "enter:\n"
        "  push %rbx; push %rbp; push %r12; push %r13; push %r14; push %r15\n"
        "  mov %rsp, (%rcx)\n"
        "  mov %rsp, %r12; mov %rdx, %rbx; mov %rsi, %r11; mov %rdi, %r10; mov %r8, %rsp\n"
        "  mov 16(%r10), %rdi; mov 24(%r10), %rsi; mov 32(%r10), %rdx\n"
        "  mov 40(%r10), %rcx; mov 48(%r10), %r8; mov 56(%r10), %r9\n"
        "  .irp n, 0, 1, 2, 3, 4, 5, 6, 7\n"
        "  movq 64 + 8 * \\n(%r10), %xmm\\n\n"
        "  .endr\n"
        "  xor %ebp, %ebp; mov $8, %eax\n"
        "  call *%r11\n"
        "  mov %rax, 8(%rbx); mov %rdx, 16(%rbx); movq %xmm0, 24(%rbx); movq %xmm1, 32(%rbx)\n"
        "  xor %edi, %edi; mov %r12, %rsi\n"
        "unwind:\n"
        "  mov %rdi, %rax; mov %rsi, %rsp\n"
        "  pop %r15; pop %r14; pop %r13; pop %r12; pop %rbp; pop %rbx\n"
        "  ret\n"
        "return_from_signal:\n"
        "  mov $" NUMBER(__NR_rt_sigreturn) ", %eax; syscall\n"
        /* Stub n starts n times STUB_BYTES after `stubs`. Its result goes where either kind is expected. */
        "  .balign " NUMBER(STUB_BYTES) "\n"
        "stubs:\n"
        "  .set stub, 0\n"
        "  .rept " NUMBER(MAX_STUBS) "\n"
        "  mov $stub, %r11d; jmp any_stub\n"
        "  .set stub, stub + 1\n"
        "  .balign " NUMBER(STUB_BYTES) "\n"
        "  .endr\n"
        "any_stub:\n"
        "  push %rax; push %r9; push %r8; push %rcx; push %rdx; push %rsi; push %rdi\n"
        "  mov %r11, %rdi; mov %rsp, %rsi; call stub_result; add $56, %rsp; movq %rax, %xmm0\n"
        "  ret\n");

static inline _Noreturn void end_call(enum ending ending, int code) {
    state->in_call = 0;
    unwind((u64)(unsigned)code << 32 | ending, state->resume);
}

/* Ends the call as if the caller of this function had been killed by `signal`. */
#define crash_in_caller(signal, address)                                                           \
    do {                                                                                           \
        u64 *frame = __builtin_frame_address(0);                                                   \
        shared->report.rbp = frame[0], shared->report.rip = frame[1] - 1;                          \
        shared->report.rsp = (u64)(frame + 2), shared->report.fault = (address);                   \
        end_call(CRASHED, signal);                                                                 \
    } while (0)

static inline void take_next(u64 list, u64 to) {
    struct span *values = &state->stubs[list];
    if (!values->start) return;
    copy(to, values->start, shared->setup.stub_sizes[list]);
    if (values->start < values->end) values->start += shared->setup.stub_sizes[list];
}

EXPORT u64 stub_result(u64 stub, const u64 *arguments) {
    u64 result = 0;
    state->is_excused++;
    for (u64 list = stub + 1; list < MAX_STUBS; list++) {
        const struct output *output = &shared->setup.stub_outputs[list];
        if (output->stub != stub + 1 || !arguments[output->pointer]) continue;
        u64 unused = 64 - 8 * output->length_bytes;
        long count = output->length_bytes ? (long)(arguments[output->pointer + 1] << unused) >> unused : 1;
        for (long at = 0; at < count && at < MAX_WRITTEN; at++) take_next(list, arguments[output->pointer] + at);
    }
    state->is_excused--;
    take_next(stub, (u64)&result);
    __asm__("" : "+m"(result));
    return result;
}

EXPORT void own_exit(int status) {
    end_call(EXITED, status & 0xff);
}

EXPORT void own_abort(void) {
    crash_in_caller(SIGABRT, 0);
}

EXPORT void own_assume(int holds) {
    if (!holds) end_call(REJECTED, 0);
}
