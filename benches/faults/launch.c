/* Runs a mutant many times under limits, since a fork from Python costs more than a test.

   usage: launch PROGRAM CPU_MICROSECONDS
   Reads requests of NUL-terminated fields: the number of arguments, the stdin file, and the
   arguments. Answers each with a line: status, hash of stdout, hash of stderr. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <grp.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

enum { NOBODY = 65534, CANNOT_RUN = 127, WALL_SECONDS = 10, MILLION = 1000000 };

static char *next_field(void) {
    char *field = NULL;
    size_t capacity = 0;
    if (getdelim(&field, &capacity, '\0', stdin) < 0) exit(0);
    return field;
}

static void limit(int resource, rlim_t value) {
    struct rlimit both = {value, value};
    if (setrlimit(resource, &both)) _exit(CANNOT_RUN);
}

static unsigned long hash_and_close(int file) {
    static unsigned char buffer[65536];
    unsigned long hash = 0;
    long length;
    for (long at = 0; (length = pread(file, buffer, sizeof buffer, at)) > 0; at += length)
        for (long i = 0; i < length; i++) hash = (hash + buffer[i] + 1) * 1000003;
    close(file);
    return hash;
}

static void run(const char *program, char **arguments, const char *input, long microseconds) {
    int out = memfd_create("out", MFD_CLOEXEC), err = memfd_create("err", MFD_CLOEXEC), status;
    pid_t child = vfork();
    if (!child) {
        struct itimerval cpu_time = {{0, 0}, {microseconds / MILLION, microseconds % MILLION}};
        if (dup2(open(input, O_RDONLY | O_CLOEXEC), 0) < 0) _exit(CANNOT_RUN);
        dup2(out, 1);
        dup2(err, 2);
        limit(RLIMIT_AS, 256 << 20);
        limit(RLIMIT_FSIZE, 2 << 20);
        limit(RLIMIT_CORE, 0);
        limit(RLIMIT_CPU, microseconds / MILLION + 2);
        setitimer(ITIMER_PROF, &cpu_time, NULL);
        alarm(WALL_SECONDS);
        execv(program, arguments);
        _exit(CANNOT_RUN);
    }
    if (child < 0 || waitpid(child, &status, 0) < 0) exit(1);
    int code = WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status);
    printf("%d %lx %lx\n", code, hash_and_close(out), hash_and_close(err));
    fflush(stdout);
}

int main(int argc, char **argv) {
    if (argc != 3) return 2;
    if (!getuid() && (setgroups(0, NULL) || setgid(NOBODY) || setuid(NOBODY))) return 1;
    for (;;) {
        char *count_field = next_field(), *input = next_field();
        int count = atoi(count_field);
        char *arguments[count + 1];
        for (int i = 0; i < count; i++) arguments[i] = next_field();
        arguments[count] = NULL;
        run(argv[1], arguments, input, atol(argv[2]));
        for (int i = 0; i < count; i++) free(arguments[i]);
        free(count_field);
        free(input);
    }
}
