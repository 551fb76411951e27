/* System calls and memory operations, for code that cannot count on a C library. */

#include <asm/unistd.h>

/* The executor finds these by name. */
#define EXPORT static __attribute__((used, noinline))

enum { SIGTRAP = 5, SIGABRT = 6, SIGSEGV = 11, SIGTICK = 63, EINTR = 4, ENOMEM = 12 };
enum { NO_ACCESS = 0, READ = 1, READ_WRITE = 3 };

static inline long call6(long number, long a, long b, long c, long d, long e, long f) {
    register long r10 __asm__("r10") = d, r8 __asm__("r8") = e, r9 __asm__("r9") = f;
    __asm__ volatile("syscall"
                     : "+a"(number)
                     : "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8), "r"(r9)
                     : "rcx", "r11", "memory");
    return number;
}

#define call4(name, a, b, c, d) call6(__NR_##name, (long)(a), (long)(b), (long)(c), (long)(d), 0, 0)
#define call3(name, a, b, c) call4(name, a, b, c, 0)
#define call1(name, a) call4(name, a, 0, 0, 0)

static inline _Noreturn void quit(int status) {
    for (;;) call1(exit_group, status);
}

/* Private memory that costs nothing until it is touched: at `address`, or anywhere if that is 0. */
static inline u64 reserve(u64 address, u64 size, int access) {
    const long private_anonymous_noreserve = 0x4022, fixed_noreplace = 0x100000;
    long flags = private_anonymous_noreserve | (address ? fixed_noreplace : 0);
    long mapped = call6(__NR_mmap, address, size, access, flags, -1, 0);
    if (mapped < 0) quit(-mapped);
    return mapped;
}

static inline void copy(u64 to, u64 from, u64 size) {
    if (size > 128) {
        __asm__ volatile("rep movsb" : "+D"(to), "+S"(from), "+c"(size) : : "memory");
        return;
    }
    /* Volatile, or the compiler would call memcpy. */
    for (; size >= 8; size -= 8, to += 8, from += 8) *(volatile u64 *)to = *(u64 *)from;
    while (size--) *(volatile u8 *)to++ = *(u8 *)from++;
}

static inline void fill(u64 to, u8 byte, u64 size) {
    __asm__ volatile("rep stosb" : "+D"(to), "+c"(size) : "a"(byte) : "memory");
}

static inline u64 smaller(u64 a, u64 b) {
    return a < b ? a : b;
}
