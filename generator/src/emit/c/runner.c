/* Nothing says how to free what a function returns, so AddressSanitizer is not to look for leaks. */
const char *__asan_default_options(void);
const char *__asan_default_options(void) { return "detect_leaks=0:allocator_may_return_null=1"; }

/* Runs each test, or the one that is named, in a process of its own, so that they share no state. */
int main(int argc, char **argv) {
    int passed = 0, failed = 0, skipped = 0;
    for (const struct test_case *test = test_cases; test->name; test++) {
        if (argc > 1 && !test_equal(argv[1], test->name)) continue;
        if (!test->run) {
            skipped++;
            continue;
        }
        int status = -1, child = test_fork();
        if (child == 0) {
            test_close(0);
            test->run();
            return TEST_RETURNS;
        }
        if (child > 0 && test_wait(child, &status, 0) == child && status == test->status << 8) {
            passed++;
        } else {
            failed++;
            test_print(2, "FAILED %s\n", test->name);
        }
    }
    test_print(1, "%d passed, %d failed\n", passed, failed);
    if (skipped) test_print(1, "%d skipped: they use something static, so compile with -DSUBJECT\n", skipped);
    return failed > 0 || (argc > 1 && passed == 0);
}
