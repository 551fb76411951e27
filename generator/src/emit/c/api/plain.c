static int test_failed;

static __attribute__((unused)) void test_expect(int holds, const char *file, int line, const char *condition) {
    if (!holds) fprintf(stderr, "%s:%d: expected %s\n", file, line, condition);
    test_failed |= !holds;
}

#define EXPECT(...) test_expect(!!(__VA_ARGS__), __FILE__, __LINE__, #__VA_ARGS__)

#define EXPECT_STRING(text, expected) EXPECT(test_same(text, expected, sizeof expected))

#define EXPECT_THROW(statement, type) \
    try { statement; EXPECT(!"an exception"); } catch (const type &) {}

#define EXPECT_ANY_THROW(statement) \
    try { statement; EXPECT(!"an exception"); } catch (...) {}
