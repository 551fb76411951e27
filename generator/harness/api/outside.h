/* Watches the calls by which a test would reach beyond its own folder and process. A generated test
 * runs unconfined, so a run that tries is no test, although the sandbox would have refused it. */

typedef long function(long, long, long, long, long, long);

#define INTERPOSE(name, check)                                                             \
    long own_##name(long a, long b, long c, long d, long e, long f) __asm__(#name);        \
    __attribute__((weak)) long own_##name(long a, long b, long c, long d, long e, long f) { \
        if (is_serving && state->in_run) { check; }                                        \
        return real(&real_##name, #name)(a, b, c, d, e, f);                                \
    }
#define WATCHED(X)                                                                                 \
    X(open, a = path(a, b & O_ACCMODE)) X(open64, a = path(a, b & O_ACCMODE))                      \
    X(__open_2, a = path(a, b & O_ACCMODE)) X(__open64_2, a = path(a, b & O_ACCMODE))              \
    X(openat, b = path(b, c & O_ACCMODE)) X(openat64, b = path(b, c & O_ACCMODE))                  \
    X(fopen, a = path(a, writes(b))) X(fopen64, a = path(a, writes(b)))                            \
    X(freopen, a = path(a, writes(b))) X(freopen64, a = path(a, writes(b)))                        \
    X(creat, path(a, 1)) X(creat64, path(a, 1)) X(truncate, path(a, 1)) X(truncate64, path(a, 1))  \
    X(remove, path(a, 1)) X(unlink, path(a, 1)) X(unlinkat, path(b, 1)) X(rmdir, path(a, 1))       \
    X(mkdir, path(a, 1)) X(mkdirat, path(b, 1)) X(mkfifo, path(a, 1)) X(opendir, path(a, 0))       \
    X(chmod, path(a, 1)) X(chown, path(a, 1)) X(access, path(a, 0))                                \
    X(rename, path(a, 1); path(b, 1)) X(link, path(a, 1); path(b, 1))                              \
    X(symlink, path(a, 1); path(b, 1)) X(renameat, path(b, 1); path(d, 1))                         \
    X(tmpfile, state->has_files = 1) X(tmpfile64, state->has_files = 1)                            \
    X(pipe, state->has_files = 1) X(dup, state->has_files = 1)                                     \
    X(pthread_create, state->is_spoilt = 1) X(thrd_create, state->is_spoilt = 1)                   \
    X(sigaction, state->is_spoilt = 1) X(signal, state->is_spoilt = 1)                             \
    X(__assert_fail, crash(ASSERTION))                                                             \
    X(exit, REFUSE) X(_exit, REFUSE) X(_Exit, REFUSE) X(chdir, REFUSE) X(dlopen, REFUSE)           \
    X(system, REFUSE) X(popen, REFUSE) X(fork, REFUSE) X(posix_spawn, REFUSE)                      \
    X(posix_spawnp, REFUSE) X(execve, REFUSE) X(execv, REFUSE) X(execvp, REFUSE) X(kill, REFUSE)   \
    X(socket, REFUSE) X(getaddrinfo, REFUSE) X(shm_open, REFUSE) X(syslog, REFUSE)                 \
    X(sleep, REFUSE) X(usleep, REFUSE) X(nanosleep, REFUSE) X(vfork, REFUSE)
#define REFUSE end_run(REJECTED)

static function *real(function **known, const char *name) {
    return *known ?: (*known = (function *)dlsym(RTLD_NEXT, name));
}

static int writes(long mode) {
    return *(const char *)mode != 'r' || strchr((const char *)mode, '+');
}

/* The buffer that an address lies in or next to, if it does. */
static u64 buffer_at(u64 address) {
    u64 index = (address - (address < CONSTANTS - BUFFER_STRIDE ? BUFFERS : CONSTANTS) + BUFFER_STRIDE / 2) / BUFFER_STRIDE;
    return index < state->buffer_count ? index : NONE;
}

/* Gives the name to use. Random bytes would make the search differ from one day to the next. */
static long path(long address, int is_written) {
    const char *name = (const char *)address;
    state->has_files = 1;
    if (!name || !strcmp(name, "/dev/null")) return address;
    if (!strcmp(name, "/dev/urandom") || !strcmp(name, "/dev/random"))
        return shared->order.guard == GUARD_BEFORE ? (long)"/dev/urandom" : (long)"/dev/zero";
    for (u64 index = 0; index < state->buffer_count && shared->order.observes; index++) {
        const struct buffer *it = &state->buffers[index];
        if (it->initial_size == strlen(name) && !memcmp(it->initial, name, it->initial_size))
            note(OPENED, shared->buffers[index][0], 0, 0, 0);
    }
    Dl_info constant;
    int leaves = name[0] == '/' || strstr(name, "..");
    if (leaves && (is_written || !dladdr(name, &constant))) REFUSE;
    return address;
}

#define DECLARE(name, check) static function *real_##name;
#define LOOK_UP(name, check) real(&real_##name, #name);
WATCHED(DECLARE)
WATCHED(INTERPOSE)

/* Before the snapshot, so that no run pays for it. */
static void look_up_functions(void) {
    WATCHED(LOOK_UP)
}
