/* Makes the nth allocation from now on fail. The others go to a sanitizer if there is one. */
static volatile int test_failing_allocation;
#ifdef __cplusplus
#define TEST_NO_THROW noexcept
extern "C" {
#else
#define TEST_NO_THROW
#endif
int *__errno_location(void) TEST_NO_THROW;
#define TEST_ALLOCATOR(name, parameters, arguments)                                  \
    void *__libc_##name parameters, *__interceptor_##name parameters __attribute__((weak)); \
    __attribute__((no_sanitize("address", "thread"), noinline, used)) void *name parameters TEST_NO_THROW { \
        if (test_failing_allocation && (test_failing_allocation = test_failing_allocation - 1, !test_failing_allocation)) { \
            *__errno_location() = 12; /* ENOMEM */                                   \
            return NULL;                                                             \
        }                                                                            \
        return (__interceptor_##name ? __interceptor_##name : __libc_##name) arguments; \
    }
TEST_ALLOCATOR(malloc, (size_t size), (size))
TEST_ALLOCATOR(calloc, (size_t count, size_t size), (count, size))
TEST_ALLOCATOR(realloc, (void *old, size_t size), (old, size))
#ifdef __cplusplus
}
#endif
