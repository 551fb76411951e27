/* The library that is preloaded into a test with `inject_faults`. It counts the program's calls of the
 * C library by kind, and makes the chosen ones fail. In a survey it also tells the tracer of each such
 * call, and of each variable that the program asks for. src/faults.rs is the other side.
 *
 * It includes no header and links with nothing, so that it loads whichever glibc the program has. */

typedef unsigned long u64;

void *dlsym(void *handle, const char *name);
int *__errno_location(void);
int fileno(void *stream), setvbuf(void *stream, char *buffer, int mode, u64 size);
int unsetenv(const char *name);
int snprintf(char *text, u64 size, const char *format, ...), strncmp(const char *, const char *, u64);
u64 strlen(const char *), strtoul(const char *, char **, int), getauxval(u64);
extern char **environ;
extern void *stdin, *stdout;
struct object {
    u64 bias;
    const char *name;
    const struct { unsigned type, flags; u64 offset, address, physical, size, extent, alignment; } *segments;
    unsigned short count;
};
int dl_iterate_phdr(int (*visit)(struct object *, u64, void *), void *data);

#pragma GCC visibility push(hidden)

#define RTLD_NEXT ((void *)-1)
enum { EIO = 5, ENOMEM = 12, EMFILE = 24 };
enum { SYS_READ, SYS_WRITE, SYS_OPEN, SYS_CLOSE, SYS_DUP2 = 33, SYS_GETPID = 39 };
enum { AT_BASE = 7, AT_EXECFN = 31, UNBUFFERED = 2, PT_LOAD = 1 };
/* A survey's reports are writes to these descriptors, which no process has. */
enum { CALL_REPORT = -7, VARIABLE_REPORT = -8 };
enum { MAX_FAULTS = 64, PLACES = 4096, NEAR = 8 << 20 };

enum kind { ALLOC, OPEN, READ, SHORT_READ, WRITE, SHORT_WRITE, CLOSE, FILE_, KINDS };
static const char *const KIND_NAMES[KINDS] = {
    "alloc", "open", "read", "short-read", "write", "short-write", "close", "file",
};

/* What a call works on: a descriptor in its first argument, or a stream in one of them. */
enum { PLAIN = -4, DESCRIPTOR, STDIN, STDOUT };

struct call {
    void *real;
    const char *name;
    unsigned kinds;
    int subject;
    long failure;
};

#define KIND(kind) (1u << kind)
#define CALLS(X) \
    X(0, PLAIN, 0, getenv) X(0, PLAIN, 0, secure_getenv) \
    EACH4(X, KIND(ALLOC), PLAIN, 0, malloc, calloc, realloc, aligned_alloc) \
    EACH2(X, KIND(ALLOC), PLAIN, 0, strdup, strndup) \
    EACH4(X, KIND(OPEN), PLAIN, -1, open, open64, openat, openat64) \
    EACH4(X, KIND(OPEN), PLAIN, -1, __open_2, __open64_2, __openat_2, __openat64_2) \
    EACH4(X, KIND(OPEN), PLAIN, -1, creat, creat64, mkstemp, mkstemp64) \
    EACH4(X, KIND(OPEN), PLAIN, -1, pipe, pipe2, dup, fork) \
    EACH4(X, KIND(OPEN), PLAIN, 0, fopen, fopen64, fdopen, popen) \
    EACH4(X, KIND(OPEN), PLAIN, 0, tmpfile, tmpfile64, opendir, fdopendir) \
    EACH2(X, KIND(READ) | KIND(SHORT_READ), DESCRIPTOR, -1, read, __read_chk) \
    EACH2(X, KIND(READ) | KIND(SHORT_READ), DESCRIPTOR, -1, pread, pread64) \
    X(KIND(READ), DESCRIPTOR, -1, readv) \
    EACH4(X, KIND(READ), 0, 0, getc, fgetc, getc_unlocked, fgetc_unlocked) \
    EACH4(X, KIND(READ), 0, 0, __uflow, fscanf, __isoc99_fscanf, __isoc23_fscanf) \
    EACH4(X, KIND(READ), STDIN, 0, getchar, getchar_unlocked, __isoc99_scanf, __isoc23_scanf) \
    EACH2(X, KIND(READ), 2, 0, fgets, fgets_unlocked) X(KIND(READ), 2, 0, getline) \
    EACH4(X, KIND(READ), 3, 0, fread, fread_unlocked, getdelim, __getdelim) \
    X(KIND(READ), 3, 0, __fgets_chk) EACH2(X, KIND(READ), 4, 0, __fread_chk, __fread_unlocked_chk) \
    X(KIND(WRITE) | KIND(SHORT_WRITE), DESCRIPTOR, -1, write) X(KIND(WRITE), DESCRIPTOR, -1, writev) \
    EACH2(X, KIND(WRITE) | KIND(SHORT_WRITE), DESCRIPTOR, -1, pwrite, pwrite64) \
    EACH4(X, KIND(WRITE), 0, 0, fprintf, vfprintf, __fprintf_chk, __vfprintf_chk) \
    EACH2(X, KIND(WRITE), 0, 0, fflush, fflush_unlocked) X(KIND(WRITE), 0, 0, __overflow) \
    EACH4(X, KIND(WRITE), 1, 0, putc, fputc, putc_unlocked, fputc_unlocked) \
    EACH2(X, KIND(WRITE), 1, 0, fputs, fputs_unlocked) EACH2(X, KIND(WRITE), 3, 0, fwrite, fwrite_unlocked) \
    EACH4(X, KIND(WRITE), STDOUT, 0, printf, vprintf, __printf_chk, __vprintf_chk) \
    EACH2(X, KIND(WRITE), STDOUT, 0, putchar, putchar_unlocked) X(KIND(WRITE), STDOUT, 0, puts) \
    EACH2(X, KIND(CLOSE), PLAIN, -1, close, fclose) X(KIND(CLOSE), PLAIN, -1, closedir) \
    EACH4(X, KIND(FILE_), PLAIN, -1, stat, stat64, lstat, lstat64) \
    EACH4(X, KIND(FILE_), PLAIN, -1, fstat, fstat64, fstatat, fstatat64) \
    EACH4(X, KIND(FILE_), PLAIN, -1, lseek, lseek64, fseek, ftell) \
    EACH4(X, KIND(FILE_), PLAIN, -1, fseeko, fseeko64, ftello, ftello64) \
    EACH4(X, KIND(FILE_), PLAIN, -1, fsync, fdatasync, ftruncate, ftruncate64) \
    EACH4(X, KIND(FILE_), PLAIN, -1, unlink, unlinkat, remove, rename) \
    EACH4(X, KIND(FILE_), PLAIN, -1, chmod, fchmod, chown, fchown) \
    EACH4(X, KIND(FILE_), PLAIN, -1, utime, utimes, futimens, utimensat) \
    EACH4(X, KIND(FILE_), PLAIN, -1, mkdir, rmdir, link, symlink) \
    EACH2(X, KIND(FILE_), PLAIN, 0, readdir, readdir64)
#define EACH2(X, kinds, subject, failure, a, b) X(kinds, subject, failure, a) X(kinds, subject, failure, b)
#define EACH4(X, k, s, f, a, b, c, d) EACH2(X, k, s, f, a, b) EACH2(X, k, s, f, c, d)

#define DEFINE(kinds, subject, failure, name) \
    __attribute__((used)) struct call call_##name = {0, #name, kinds, subject, failure}; \
    __asm__(".text\n.globl " #name "\n.type " #name ", @function\n" #name ":\n" \
            "  lea call_" #name "(%rip), %r11\n  jmp enter\n");
CALLS(DEFINE)
#define ADDRESS(kinds, subject, failure, name) &call_##name,
static struct call *const ALL[] = {CALLS(ADDRESS)};

/* What `enter` has saved, lowest first. */
struct frame {
    u64 vectors[16], arguments[6], rax, caller;
};

__attribute__((used)) char is_active;

/* Goes on to the function that `decide` gives, with all arguments as they are, or else returns. */
__asm__(".text\nenter:\n"
        "  mov (%r11), %r10\n  test %r10, %r10\n  jz 1f\n"
        "  cmpb $0, is_active(%rip)\n  jne 1f\n  jmp *%r10\n"
        "1:push %rax; push %r9; push %r8; push %rcx; push %rdx; push %rsi; push %rdi\n"
        "  sub $128, %rsp\n"
        "  .irp n, 0, 1, 2, 3, 4, 5, 6, 7\n  movups %xmm\\n, 16 * \\n(%rsp)\n  .endr\n"
        "  mov %r11, %rdi; mov %rsp, %rsi\n  call decide\n  mov %rax, %r10\n"
        "  .irp n, 0, 1, 2, 3, 4, 5, 6, 7\n  movups 16 * \\n(%rsp), %xmm\\n\n  .endr\n"
        "  add $128, %rsp\n"
        "  pop %rdi; pop %rsi; pop %rdx; pop %rcx; pop %r8; pop %r9; pop %rax\n"
        "  test %r10, %r10\n  jz 2f\n  jmp *%r10\n2:ret\n");

static struct { enum kind kind; u64 number; } faults[MAX_FAULTS];
static u64 fault_count, counts[KINDS], stack_top, reported[PLACES];
/* The C library and the loader, whose own calls do not count. */
static struct span { u64 start, end; } foreign[2];
static int is_survey;

static long system_call(long number, u64 a, u64 b, u64 c, u64 d, u64 e) {
    register u64 r10 __asm__("r10") = d, r8 __asm__("r8") = e;
    __asm__ volatile("syscall" : "+a"(number) : "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8) : "rcx", "r11", "memory");
    return number;
}

static void replace(int descriptor, const char *path, int mode) {
    long other = system_call(SYS_OPEN, (u64)path, mode, 0, 0, 0);
    system_call(SYS_DUP2, other, descriptor, 0, 0, 0);
    if (other != descriptor) system_call(SYS_CLOSE, other, 0, 0, 0, 0);
}

static void *refuse(struct call *call, struct frame *frame, int error) {
    *__errno_location() = error;
    frame->rax = call->failure;
    return 0;
}

/* A stream or a full disk fails for real, so that `ferror` and all later calls agree. */
static void *fail(enum kind kind, struct call *call, struct frame *frame, void *stream, int descriptor) {
    switch (kind) {
    case ALLOC: return refuse(call, frame, ENOMEM);
    case OPEN: return refuse(call, frame, EMFILE);
    case SHORT_READ:
    case SHORT_WRITE: frame->arguments[2] = frame->arguments[2] != 0; return call->real;
    case READ:
        if (!stream) break;
        /* glibc's `_IO_read_ptr` and `_IO_read_end`: what it has read ahead is dropped. */
        ((char **)stream)[1] = ((char **)stream)[2];
        replace(descriptor, "/", 0);
        return call->real;
    case WRITE: {
        int flushes = call == &call_fflush || call == &call_fflush_unlocked;
        if (stream && !flushes) setvbuf(stream, 0, UNBUFFERED, 0);
        replace(descriptor, "/dev/full", 1);
        return call->real;
    }
    case CLOSE: ((int (*)(u64))call->real)(frame->arguments[0]); break;
    default: break;
    }
    return refuse(call, frame, EIO);
}

/* Tells the callers of a wrapper apart: by the depth of the stack, and the next few words on it that lie
 * near the calling code, as return addresses do. */
static u64 context_of(struct frame *frame) {
    u64 depth = stack_top - (u64)frame, context = depth;
    for (u64 *word = &frame->caller + 1, found = 0; depth < NEAR && (u64)word < stack_top && found < 3; word++)
        if (*word - frame->caller + NEAR < 2 * NEAR) context = context * 31 + *word, found++;
    return context;
}

/* One call is reported for each place in the code and context. */
static void report(enum kind kind, u64 number, struct frame *frame) {
    u64 context = context_of(frame), place = (frame->caller * KINDS + kind) * 31 + context;
    u64 *known = &reported[(place * 0x9e3779b97f4a7c15ul >> 32) % PLACES];
    if (*known != place) system_call(SYS_WRITE, CALL_REPORT, (u64)KIND_NAMES[kind], number, frame->caller, context);
    *known = place;
}

static void resolve(void) {
    static volatile int is_resolving;
    if (is_resolving++) return;
    for (u64 at = 0; at < sizeof ALL / sizeof *ALL; at++) ALL[at]->real = dlsym(RTLD_NEXT, ALL[at]->name);
}

__attribute__((used)) void *decide(struct call *call, struct frame *frame) {
    if (!call->real) resolve();
    /* `dlsym` copes with an allocation that fails. */
    if (!call->real) return refuse(call, frame, ENOMEM);
    for (int at = 0; at < 2; at++)
        if (!is_active || frame->caller - foreign[at].start < foreign[at].end - foreign[at].start) return call->real;
    if (!call->kinds && is_survey) system_call(SYS_WRITE, VARIABLE_REPORT, frame->arguments[0], 0, 0, 0);

    void *stream = call->subject >= 0       ? (void *)frame->arguments[call->subject]
                   : call->subject == STDIN  ? stdin
                   : call->subject == STDOUT ? stdout
                                             : 0;
    int error = *__errno_location();
    int descriptor = stream ? fileno(stream) : call->subject == DESCRIPTOR ? (int)frame->arguments[0] : -1;
    *__errno_location() = error;
    /* Messages must get out. */
    if (call->subject != PLAIN && (descriptor < 0 || descriptor == 2)) return call->real;

    enum kind due = KINDS;
    for (enum kind kind = 0; kind < KINDS; kind++) {
        if (!(call->kinds & KIND(kind))) continue;
        u64 number = __atomic_add_fetch(&counts[kind], 1, __ATOMIC_RELAXED);
        if (is_survey) report(kind, number, frame);
        for (u64 at = 0; at < fault_count; at++)
            if (faults[at].kind == kind && faults[at].number == number) due = kind;
    }
    return due == KINDS ? call->real : fail(due, call, frame, stream, descriptor);
}

/* bash has a `getenv` of its own. */
static char *variable(const char *start) {
    for (char **entry = environ; entry && *entry; entry++)
        if (!strncmp(*entry, start, strlen(start))) return *entry + strlen(start);
    return 0;
}

/* Words such as `alloc:3`, with one space between them. */
static void parse(char *text) {
    while (*text && fault_count < MAX_FAULTS) {
        enum kind kind = 0;
        while (kind < KINDS && strncmp(text, KIND_NAMES[kind], strlen(KIND_NAMES[kind]))) kind++;
        if (kind == KINDS || text[strlen(KIND_NAMES[kind])] != ':') return;
        faults[fault_count].kind = kind;
        faults[fault_count++].number = strtoul(text + strlen(KIND_NAMES[kind]) + 1, &text, 10);
        text += *text == ' ';
    }
}

static int note_foreign(struct object *object, u64 size, void *in_libc) {
    (void)size;
    for (unsigned at = 0; at < object->count; at++) {
        u64 start = object->bias + object->segments[at].address, end = start + object->segments[at].extent;
        if (object->segments[at].type != PT_LOAD) continue;
        if (start <= (u64)in_libc && (u64)in_libc < end) foreign[0] = (struct span){start, end};
        if (object->bias == getauxval(AT_BASE)) foreign[1] = (struct span){object->bias, end};
    }
    return 0;
}

static int is_script(void) {
    char start[2] = {0, 0};
    long file = system_call(SYS_OPEN, getauxval(AT_EXECFN), 0, 0, 0, 0);
    system_call(SYS_READ, file, (u64)start, 2, 0, 0);
    system_call(SYS_CLOSE, file, 0, 0, 0, 0);
    return start[0] == '#' && start[1] == '!';
}

typedef int start_main(void *, int, char **, void *, void *, void *, void *);
static start_main *real_start;

__attribute__((constructor)) static void prepare(void) {
    resolve();
    real_start = (start_main *)dlsym(RTLD_NEXT, "__libc_start_main");
    dl_iterate_phdr(note_foreign, (void *)real_start);
}

/* The faults are read only now, since a fork server takes its snapshot just before. They are for the
 * first process alone. A wrapper script, such as libtool's, leaves them to what it becomes. */
static void activate(void) {
    char *text = variable("PATHLODE_FAULTS="), *heir = variable("PATHLODE_FAULTS_IN="), own[24];
    u64 process = text ? system_call(SYS_GETPID, 0, 0, 0, 0, 0) : 0;
    if (text && !heir && is_script()) {
        snprintf(own, sizeof own, "%lu", process);
        ((int (*)(const char *, const char *, int))dlsym(RTLD_NEXT, "setenv"))("PATHLODE_FAULTS_IN", own, 1);
    } else if (text && (!heir || strtoul(heir, 0, 10) == process)) {
        parse(text);
        unsetenv("PATHLODE_FAULTS");
    }
    is_survey = variable("PATHLODE_SURVEY=") != 0;
    is_active = fault_count || is_survey;
}

__attribute__((visibility("default"))) int __libc_start_main(void *main, int count, char **arguments, void *init,
                                                             void *fini, void *finish, void *stack) {
    stack_top = (u64)__builtin_frame_address(0);
    activate();
    return real_start(main, count, arguments, init, fini, finish, stack);
}
