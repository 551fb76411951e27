/* Runs each test, or the one that is named, in a process of its own, so that they share no state. */
int main(int argc, char **argv) {
    int passed = 0, failed = 0;
    for (const struct test_case *test = test_cases; test->name; test++) {
        if (argc > 1 && strcmp(argv[1], test->name)) continue;
        test_make_folder();
        int status = -1, child = fork();
        if (child == 0) {
            if (chdir(test_folder) || dup2(open("/dev/null", O_RDWR), 1) < 0 || dup2(1, 0) < 0) abort();
            test->run();
            exit(test_failed ? TEST_CHECK_FAILS : TEST_PASSES);
        }
        if (child > 0 && waitpid(child, &status, 0) == child && status == TEST_PASSES << 8) {
            passed++;
        } else {
            failed++;
            fprintf(stderr, "FAILED %s\n", test->name);
        }
        test_remove_folder();
    }
    printf("%d passed, %d failed\n", passed, failed);
    return failed > 0 || (argc > 1 && passed == 0);
}
