/* Makes a file in the test's own folder, and gives its name. */
static __attribute__((unused)) const char *test_file(const char *data, size_t size) {
    int file = open("test.tmp", O_WRONLY | O_CREAT | O_TRUNC, 0600);
    if (file < 0 || write(file, data, size) != (ssize_t)size || close(file)) abort();
    return "test.tmp";
}

static __attribute__((unused)) int test_descriptor(const char *data, size_t size) {
    return open(test_file(data, size), O_RDWR);
}
