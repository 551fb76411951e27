/* Looks by brute force for an input on which two builds of a function differ.

   usage: compare ORIGINAL.so EDITED.so DOMAIN... -- NUMBER...
   Both libraries define `call`, as in call.c. Each input has a DOMAIN, which is LOW..HIGH or `real`.
   The NUMBERs and their neighbours are edge values. Prints `same`, or `differs` with the input. */
#include <dlfcn.h>
#include <float.h>
#include <limits.h>
#include <math.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <unistd.h>

#include "call.h"

enum { VALUES = 1024, SWEEP = 1000000, DRAWS = 200000, HANG_MICROSECONDS = 100000 };

struct values {
    int count;
    number at[VALUES];
};

static struct domain {
    int is_real;
    long low, high;
    struct values small, edges;
} domains[INPUTS];

static int inputs;
static number input[INPUTS];
static call_function *original, *edited;
static struct effects *expected, *found;
static volatile sig_atomic_t in_edited, has_advanced;

/* It may run in a handler, but no call of the C library is under way then. */
static void report(const char *how) {
    printf("differs %s for", how);
    for (int i = 0; i < inputs; i++) printf(" %.20Lg", input[i]);
    puts("");
    fflush(stdout);
    _exit(0);
}

static void on_signal(int signal) {
    if (signal == SIGVTALRM && has_advanced) has_advanced = 0;
    else if (in_edited) report(signal == SIGVTALRM ? "by a hang" : "by a crash");
    else _exit(1);
}

static void watch(void) {
    static char stack[1 << 16];
    sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, NULL);
    int signals[] = {SIGVTALRM, SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT};
    struct sigaction action = {.sa_handler = on_signal, .sa_flags = SA_ONSTACK};
    for (size_t i = 0; i < sizeof signals / sizeof *signals; i++) sigaction(signals[i], &action, NULL);
    struct timeval period = {0, HANG_MICROSECONDS};
    setitimer(ITIMER_VIRTUAL, &(struct itimerval){period, period}, NULL);
}

/* Between guard pages, so that a wild write cannot reach this program's own data. */
static struct effects *guarded_effects(void) {
    long page = sysconf(_SC_PAGESIZE);
    char *pages = mmap(NULL, 3 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (pages == MAP_FAILED || mprotect(pages + page, page, PROT_READ | PROT_WRITE)) exit(1);
    return (struct effects *)(pages + page + page / 2);
}

static void compare(void) {
    has_advanced = 1;
    original(input, expected);
    in_edited = 1;
    edited(input, found);
    in_edited = 0;
    if (memcmp(expected, found, sizeof *found)) report("in its effects");
}

static int holds(const struct domain *domain, number value) {
    return domain->is_real || (value >= domain->low && value <= domain->high && value == (long)value);
}

static void add(const struct domain *domain, struct values *values, number value) {
    for (int i = 0; i < values->count; i++)
        if (values->at[i] == value && !signbit(values->at[i]) == !signbit(value)) return;
    if (holds(domain, value) && values->count < VALUES) values->at[values->count++] = value;
}

static void add_edge(struct domain *domain, number value) {
    for (int step = -1; step <= 1; step++) add(domain, &domain->edges, value + step);
}

static void fill(struct domain *domain, const char *text, char **numbers) {
    domain->is_real = sscanf(text, "%ld..%ld", &domain->low, &domain->high) != 2;
    /* Six or seven inputs get seven values each, which is enough for every order of an array. */
    int count = fmin(pow(SWEEP, 1.0 / fmax(inputs, 3)), inputs < 6 ? 41 : 7);
    for (int i = 0; domain->small.count < count && i < 2 * count; i++)
        add(domain, &domain->small, (i % 2 ? i / 2 + 1 : -i / 2) * (domain->is_real ? 0.25 : 1));
    number edges[] = {0,   domain->low, domain->high, INT_MIN,  INT_MAX,   INT_MAX / 2,  0.5,
                      NAN, INFINITY,    -INFINITY,    DBL_MAX,  -DBL_MAX,  DBL_TRUE_MIN, -DBL_TRUE_MIN};
    for (size_t i = 0; i < sizeof edges / sizeof *edges; i++) add_edge(domain, edges[i]);
    if (domain->is_real) add(domain, &domain->edges, -0.0);
    for (; *numbers; numbers++) add_edge(domain, strtold(*numbers, NULL));
}

static void sweep(int place, int over_edges) {
    if (place == inputs) {
        compare();
        return;
    }
    const struct values *values = over_edges ? &domains[place].edges : &domains[place].small;
    for (int i = 0; i < values->count; i++) {
        input[place] = values->at[i];
        sweep(place + 1, over_edges);
    }
}

static number uniform(const struct domain *domain) {
    if (domain->is_real) return ldexp(drand48() - 0.5, lrand48() % 80 - 40);
    return domain->low + floorl(drand48() * ((number)domain->high - domain->low + 1));
}

/* Comparisons turn where an input is near an earlier one, or near the sum of two. */
static number draw(int place) {
    const struct domain *domain = &domains[place];
    number near = place ? input[lrand48() % place] + lrand48() % 3 - 1 : 0;
    switch (lrand48() % 5) {
    case 0: return domain->small.at[lrand48() % domain->small.count];
    case 1: return domain->edges.at[lrand48() % domain->edges.count];
    case 2: near += place ? input[lrand48() % place] : 0; /* fall through */
    case 3: return holds(domain, near) ? near : uniform(domain);
    default: return uniform(domain);
    }
}

static call_function *load(const char *path) {
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    if (!library) exit(1);
    return (call_function *)dlsym(library, "call");
}

int main(int argc, char **argv) {
    while (3 + inputs < argc && strcmp(argv[3 + inputs], "--")) inputs++;
    if (3 + inputs >= argc || inputs > INPUTS) return 2;
    original = load(argv[1]);
    edited = load(argv[2]);
    expected = guarded_effects();
    found = guarded_effects();
    double combinations = 1;
    for (int i = 0; i < inputs; i++) {
        fill(&domains[i], argv[3 + i], argv + 4 + inputs);
        combinations *= domains[i].edges.count;
    }
    srand48(1);
    watch();
    sweep(0, 0);
    if (inputs <= 3 || combinations <= SWEEP) sweep(0, 1);
    for (int round = 0; round < DRAWS; round++) {
        for (int i = 0; i < inputs; i++) input[i] = draw(i);
        compare();
    }
    puts("same");
    return 0;
}
