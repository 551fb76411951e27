/* libFuzzer's entry points for the subjects. Without libFuzzer, main replays the files that it is given. */
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#include SUBJECT

/* Fills a variable from the input, with zeros once that has run out. */
#define TAKE(variable) take(&(variable), sizeof(variable), &data, &size)

static inline void take(void *to, size_t wanted, const uint8_t **data, size_t *size) {
    size_t length = wanted < *size ? wanted : *size;
    memset(to, 0, wanted);
    memcpy(to, *data, length);
    *data += length;
    *size -= length;
}

static volatile int result;

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
#if defined FUZZ_linear3 || defined FUZZ_dead_ends
    int v[3];
    TAKE(v);
#ifdef FUZZ_linear3
    result = linear3(v[0], v[1], v[2]);
#else
    result = dead_ends(v[0], v[1], v[2]);
#endif
#elif defined FUZZ_congruences
    unsigned v[2];
    TAKE(v);
    result = congruences(v[0], v[1]);
#elif defined FUZZ_float_windows
    double v[2];
    float w;
    TAKE(v), TAKE(w);
    result = float_windows(v[0], v[1], w);
#elif defined FUZZ_flags
    unsigned v[10];
    TAKE(v);
    result = flags(v[0], v[1], v + 2);
#elif defined FUZZ_message
    uint8_t nulls;
    struct msg m;
    struct range range;
    int out;
    TAKE(nulls), TAKE(m), TAKE(range);
    m.range = nulls & 1 ? NULL : &range;
    result = message(nulls & 2 ? NULL : &m, nulls & 4 ? NULL : &out);
#elif defined FUZZ_text_guards
    uint8_t nulls;
    char text[66] = {0};
    TAKE(nulls);
    take(text, 64, &data, &size);
    result = text_guards(nulls & 1 ? NULL : text, nulls & 2 ? NULL : text + strlen(text) + 1);
#endif
    return 0;
}

#ifndef FUZZING
int main(int argc, char **argv) {
    static uint8_t data[4096];
    for (int index = 1; index < argc; index++) {
        FILE *file = fopen(argv[index], "rb");
        if (!file) return 1;
        LLVMFuzzerTestOneInput(data, fread(data, 1, sizeof data, file));
        fclose(file);
    }
    return 0;
}
#endif
