#undef EXPECT
#define EXPECT(condition) ((condition) ? (void)0 : test_fail(__LINE__, #condition))
#define EXPECT_NAN(value) EXPECT(__builtin_isnan(value))
#define EXPECT_STRING(text, expected) EXPECT(__builtin_strcmp((const char *)(text), expected) == 0)
#define EXPECT_BYTES(data, expected) EXPECT(__builtin_memcmp(data, expected, sizeof expected - 1) == 0)
#define EXPECT_ARRAY(data, type, ...) EXPECT(!__builtin_memcmp(data, ((type[]){__VA_ARGS__}), sizeof((type[]){__VA_ARGS__})))
#define ON_HEAP(data, size) __builtin_memcpy(test_malloc(size), data, size)
#define STUB_RETURNS(name, all) (name##_next = all, name##_last = all + sizeof all / sizeof *all - 1)
#define NOT_A_NUMBER __builtin_nanf("")
#define INFINITE __builtin_inff()

/* The C library under other names, since its headers might clash with the subject's. */
int test_print(int, const char *, ...) __asm__("dprintf");
int test_fork(void) __asm__("fork");
int test_wait(int, int *, int) __asm__("waitpid");
int test_close(int) __asm__("close");
void test_exit(int) __asm__("exit");
void *test_malloc(size_t) __asm__("malloc");
void *test_realloc(void *, size_t) __asm__("realloc");
void test_free(void *) __asm__("free");

static inline __attribute__((unused)) void test_fail(int line, const char *condition) {
    test_print(2, "%s:%d: expected %s\n", __FILE__, line, condition);
    __builtin_abort();
}
