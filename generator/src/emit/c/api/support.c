#define EXPECT_BYTES(data, expected) EXPECT(test_same(data, expected, sizeof expected - 1))

#define EXPECT_NOTED(expected) EXPECT(test_logged == sizeof expected - 1 && test_same(test_log, expected, test_logged))

#define EXPECT_FILE(expected) EXPECT(test_file_holds(expected, sizeof expected - 1))

static int test_file_holds(const char *expected, size_t size) {
    char found[512];
    fflush(NULL);
    int file = open("test.tmp", O_RDONLY);
    ssize_t count = read(file, found, sizeof found);
    close(file);
    return count == (ssize_t)size && !memcmp(found, expected, size);
}

static __attribute__((noinline)) int test_same(const void *data, const char *expected, size_t size) {
    size_t at = 0;
    while (data && at < size && ((const char *)data)[at] == expected[at]) at++;
    return data && at == size;
}

/* Memory that ends at a page which is out of reach. */
static void *test_guarded(const char *data, size_t length, size_t size) {
    size_t room = (size + 4095) / 4096 * 4096;
    char *start = (char *)mmap(NULL, room + 8192, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) + 4096;
    mprotect(start, room, PROT_READ | PROT_WRITE);
    return memcpy(start + room - size, data, length);
}
