/* Linked with the tests while they are checked: it puts them at another time, under other ids. */
#define _GNU_SOURCE
#include <sys/syscall.h>
#include <sys/time.h>
#include <time.h>
#include <unistd.h>

/* Changes the year, the month, the day, the weekday, the hour, the minute and the second. */
enum { LATER = 401 * 86400 + 13 * 3600 + 31 * 60 + 31, FRACTION = 501501501 };

#define WEAK __attribute__((weak))
#define OTHER(type, name) WEAK type name(void) { return syscall(SYS_##name) + 123457; }

OTHER(pid_t, getpid) OTHER(pid_t, getppid) OTHER(pid_t, getpgrp) OTHER(pid_t, gettid)
OTHER(uid_t, getuid) OTHER(uid_t, geteuid) OTHER(gid_t, getgid) OTHER(gid_t, getegid)

static struct timespec later(clockid_t which) {
    struct timespec now = {0};
    syscall(SYS_clock_gettime, which, &now);
    return (struct timespec){now.tv_sec + LATER, (now.tv_nsec + FRACTION) % 1000000000};
}

WEAK int clock_gettime(clockid_t which, struct timespec *now) {
    if (syscall(SYS_clock_gettime, which, now)) return -1;
    *now = later(which);
    return 0;
}

WEAK int timespec_get(struct timespec *now, int base) {
    return base == TIME_UTC ? (*now = later(CLOCK_REALTIME), base) : 0;
}

WEAK int gettimeofday(struct timeval *now, void *zone) {
    struct timespec then = later(CLOCK_REALTIME);
    *now = (struct timeval){then.tv_sec, then.tv_nsec / 1000};
    return 0;
}

WEAK time_t time(time_t *now) {
    time_t then = later(CLOCK_REALTIME).tv_sec;
    return now ? *now = then : then;
}

WEAK clock_t clock(void) {
    return later(CLOCK_PROCESS_CPUTIME_ID).tv_nsec / 1000 + 1000001L * LATER;
}
