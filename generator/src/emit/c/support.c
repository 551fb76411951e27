#define EXPECT(condition) ((condition) ? (void)0 : test_fail(__FILE__, __LINE__, #condition))
#define EXPECT_NAN(value) EXPECT(__builtin_isnan(value))
#define EXPECT_STRING(text, expected) EXPECT(test_equal((const char *)(text), expected))
#define EXPECT_BYTES(data, expected) EXPECT(test_same(data, expected, sizeof expected - 1))
#define EXPECT_ARRAY(data, type, ...) EXPECT(test_same(data, ((type[]){__VA_ARGS__}), sizeof((type[]){__VA_ARGS__})))
#define ON_HEAP(data, size) test_copy(test_malloc(size), data, size)
#define SET_CONST(member, value) test_copy(&(member), &(__typeof__(member)){value}, sizeof(member))
#define STUB_RETURNS(name, all) (name##_next = all, name##_last = all + sizeof all / sizeof *all - 1)
#define NOT_A_NUMBER __builtin_nanf("")
#define INFINITE __builtin_inff()

/* The C library under other names, since its headers might clash with the subject's.
 * A compiler that sees an allocation may take it to succeed, so those go through a pointer. */
int test_print(int, const char *, ...) __asm__("dprintf");
int test_fork(void) __asm__("fork");
int test_wait(int, int *, int) __asm__("waitpid");
int test_close(int) __asm__("close");
void *test_malloc_itself(size_t) __asm__("malloc");
static __attribute__((unused)) void *(*volatile test_malloc)(size_t) = test_malloc_itself;
void *test_realloc_itself(void *, size_t) __asm__("realloc");
static __attribute__((unused)) void *(*volatile test_realloc)(void *, size_t) = test_realloc_itself;
void test_free_itself(void *) __asm__("free");
static __attribute__((unused)) void (*volatile test_free)(void *) = test_free_itself;

static __attribute__((unused)) int test_same(const void *a, const void *b, size_t size) {
    while (size && ((const char *)a)[size - 1] == ((const char *)b)[size - 1]) size--;
    return size == 0;
}

static __attribute__((unused, noinline)) void *test_copy(const volatile void *to, const volatile void *from, size_t size) {
    while (size--) ((volatile char *)to)[size] = ((const volatile char *)from)[size];
    return (void *)to;
}

static int test_equal(const char *a, const char *b) {
    while (*a && *a == *b) a++, b++;
    return *a == *b;
}

static __attribute__((unused)) void test_fail(const char *file, int line, const char *condition) {
    test_print(2, "%s:%d: expected %s\n", file, line, condition);
    __builtin_trap();
}
