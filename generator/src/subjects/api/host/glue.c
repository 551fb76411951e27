/* What the host needs of the shim, and what the shim's calls are written with. */
#ifdef __cplusplus
#include <cxxabi.h>
#include <typeinfo>
template <class T> static void pathlode_destroy(T *object) { object->~T(); }
extern "C" {
#endif
typedef unsigned long pathlode_word;
struct pathlode_argument { pathlode_word value, size; };
typedef pathlode_word pathlode_thunk(struct pathlode_argument *, void *);
extern pathlode_thunk *const pathlode_calls[];
extern const char *const pathlode_file_name;
void pathlode_thrown(const char *type), pathlode_string(const char *data, pathlode_word size);

const char *const pathlode_file_name = "test.tmp";
const char *pathlode_file(const char *data, pathlode_word size) { return test_file(data, size); }
int pathlode_descriptor(const char *data, pathlode_word size) { return test_descriptor(data, size); }
void pathlode_feed(const char *data, pathlode_word size) { test_feed(data, size); }
const char *pathlode_log(pathlode_word *size) { *size = test_logged; return test_log; }

union pathlode_bits { pathlode_word word; float single; double wide; };
static union pathlode_bits pathlode_bits_of(pathlode_word word) { union pathlode_bits it = {word}; return it; }
static pathlode_word pathlode_single(float real) { union pathlode_bits it = {0}; it.single = real; return it.word; }
static pathlode_word pathlode_wide(double real) { union pathlode_bits it; it.wide = real; return it.word; }

pathlode_word pathlode_call(pathlode_word operation, struct pathlode_argument *arguments, void *storage) {
#ifdef __cpp_exceptions
    try {
        return pathlode_calls[operation](arguments, storage);
    } catch (...) {
        pathlode_thrown(abi::__cxa_current_exception_type()->name());
        return 0;
    }
#else
    return pathlode_calls[operation](arguments, storage);
#endif
}
#ifdef __cplusplus
}
#endif
