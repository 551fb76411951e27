/* A sanitizer's own would not go through that malloc. */
char *test_strndup(const volatile char *, size_t) __asm__("strndup");
char *test_strndup(const volatile char *text, size_t most) {
    size_t length = 0;
    while (length < most && text[length]) length++;
    char *copy = (char *)calloc(length + 1, 1);
    while (copy && length--) copy[length] = text[length];
    return copy;
}
char *test_strdup(const char *) __asm__("strdup");
char *test_strdup(const char *text) { return test_strndup(text, (size_t)-1); }
