/* What the callbacks have been given, with a bar after each. */
static char test_log[256];
static size_t test_logged;
static __attribute__((unused)) int test_calls;

static __attribute__((unused)) void test_note(const void *data, size_t size) {
    for (size_t at = 0; at <= size && test_logged < sizeof test_log; at++)
        test_log[test_logged++] = data && at < size ? ((const char *)data)[at] : '|';
}

static __attribute__((unused)) void test_note_number(long number) {
    char digits[24];
    test_note(digits, (size_t)snprintf(digits, sizeof digits, "%ld", number));
}
