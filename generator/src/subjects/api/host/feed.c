/* What a reading callback has yet to hand out. */
static const char *test_fed;
static size_t test_unfed;

static __attribute__((unused)) void test_feed(const char *data, size_t size) {
    test_fed = data;
    test_unfed = size;
}

static __attribute__((unused)) size_t test_take(void *to, size_t room) {
    size_t size = room < test_unfed ? room : test_unfed;
    if (!size) return 0;
    if (to) memcpy(to, test_fed, size);
    test_feed(test_fed + size, test_unfed - size);
    return size;
}
