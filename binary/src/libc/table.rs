//! The table: each row gives the facts of the functions that it names.

use iced_x86::Register::{self, RDI, RDX, RSI};

use super::ControlEffect::{CallsBack, Ends, Exits, Returns, ReturnsTwice};
use super::Length::{Counted, Fixed, Line, Returned, ReturnedItems, Text};
use super::StateUse::{Changeable, Stateful, Stateless};
use super::{BytesCall, ControlEffect, Facts, Hazard, Length, StateUse, Writes};

pub(super) const UNKNOWN: Facts = row(CallsBack, Stateful);
const PURE: Facts = row(Returns, Stateless);
const STATEFUL: Facts = row(Returns, Stateful);

/// Each also with the suffixes `f` and `l`.
const MATHEMATICS: &str = "acos acosh asin asinh atan atan2 atanh cbrt ceil copysign cos cosh erf \
    erfc exp exp10 exp2 expm1 fabs fdim finite __finite floor fma fmax fmin fmod __fpclassify frexp \
    hypot ilogb isinf __isinf isnan __isnan ldexp llrint llround log log10 log1p log2 logb lrint \
    lround modf nan nearbyint nextafter pow remainder remquo rint round scalbln scalbn __signbit sin \
    sincos sinh sqrt tan tanh tgamma trunc";

#[rustfmt::skip]
const ROWS: &[(Facts, &str)] = &[
    (PURE, "memmem bcopy strcat strlcat strlcpy strncat strsep strtok_r wcscpy wmemcpy wmemset \
        abs labs llabs div ldiv lldiv ffs ffsl htonl htons ntohl ntohs localeconv nl_langinfo \
        isalnum isalpha isascii isblank iscntrl isdigit isgraph islower isprint ispunct isspace \
        isupper isxdigit tolower toupper __ctype_b_loc __ctype_tolower_loc __ctype_toupper_loc \
        __ctype_get_mb_cur_max __errno_location vsscanf putchar putc fputc fflush perror"),
    (PURE.writing(Writes::Nothing), "memchr memrchr rawmemchr strchr strchrnul strrchr strlen \
        strnlen strverscmp wcschr wcscmp wcslen wcsncmp wmemchr wmemcmp atof atoi atol atoll \
        printf vprintf fprintf vfprintf puts fputs fwrite"),
    (row(CallsBack, Stateless), "bsearch qsort"),

    (comparing(BytesCall { terminated: false, bounded: true, ..TEXT }), "memcmp bcmp __memcmpeq"),
    (comparing(TEXT), "strcmp strcoll"),
    (comparing(BytesCall { bounded: true, ..TEXT }), "strncmp"),
    (comparing(BytesCall { ignores_case: true, ..TEXT }), "strcasecmp"),
    (comparing(BytesCall { bounded: true, ignores_case: true, ..TEXT }), "strncasecmp"),
    (comparing(BytesCall { searches: true, ..TEXT }), "strstr strpbrk strspn strcspn"),
    (comparing(BytesCall { searches: true, ignores_case: true, ..TEXT }), "strcasestr"),

    (PURE.writing(Writes::Buffer { destination: RDI, length: Counted(RDX, 1), source: Some(RSI) }),
        "memcpy memmove mempcpy"),
    (PURE.filling(RDI, Counted(RDX, 1)), "memset strncpy stpncpy"),
    (PURE.filling(RDI, Counted(RSI, 1)), "bzero explicit_bzero"),
    (PURE.filling(RDI, Text(None)), "strcpy stpcpy sprintf vsprintf"),
    (PURE.filling(RDI, Text(Some(RSI))), "snprintf vsnprintf"),
    (PURE.filling(RSI, Fixed(8)), "strtol strtoul strtoll strtoull strtod strtof strtold \
        strtoimax strtoumax"),
    (PURE.writing(Writes::Arguments(2)), "sscanf"),
    (STATEFUL.writing(Writes::Arguments(2)), "fscanf"),
    (STATEFUL.writing(Writes::Arguments(1)), "scanf"),
    (STATEFUL.filling(RDI, Line), "fgets"),
    (STATEFUL.filling(RSI, Returned), "read pread recv readlink"),
    (STATEFUL.filling(RDI, ReturnedItems(RSI)), "fread"),
    (STATEFUL.filling(RDI, ReturnedItems(RDX)), "__fread_chk __fread_unlocked_chk"),

    (STATEFUL, "getchar getc fgetc ungetc feof ferror close fclose rand random srand strerror \
        strtok malloc calloc realloc free"),
    (STATEFUL.writing(Writes::Nothing), "write pwrite open openat opendir fopen fdopen fdopendir \
        freopen dup dup2 strdup strndup dprintf"),
    (row(Returns, Changeable), "time gettimeofday clock clock_gettime getenv secure_getenv getpid \
        getuid geteuid getrandom arc4random arc4random_uniform localtime localtime_r mktime \
        gethostname getcwd"),

    (row(Ends, Stateless), "__stack_chk_fail"),
    (row(Ends, Stateful), "abort _exit _Exit __assert_fail"),
    (row(Exits, Stateful), "exit quick_exit pthread_exit err errx verr verrx __cxa_throw \
        __cxa_rethrow _Unwind_Resume longjmp _longjmp siglongjmp"),
    (row(ReturnsTwice, Stateful), "setjmp _setjmp sigsetjmp __sigsetjmp getcontext swapcontext \
        vfork"),

    (risking(Hazard::Concurrency), "pthread_create thrd_create clone timer_create signal \
        sigaction sigset __sysv_signal bsd_signal"),
    (risking(Hazard::SharedMemory), "mmap shmat dlopen"),
    (risking(Hazard::FloatMode), "fesetround fesetenv feupdateenv fesetmode"),
    (risking(Hazard::Protection), "mprotect"),
];

pub(super) fn entries() -> impl Iterator<Item = (&'static str, Facts)> {
    let rows = ROWS.iter().chain(&[(PURE, MATHEMATICS)]);
    rows.flat_map(|&(facts, names)| names.split_whitespace().map(move |name| (name, facts)))
}

/// The families of functions that are known by the form of their names.
pub(super) fn by_pattern(symbol: &str) -> Option<Facts> {
    let is_mathematics = symbol
        .strip_suffix(['f', 'l'])
        .is_some_and(|double| MATHEMATICS.split_whitespace().any(|name| name == double));
    // The compiler's own arithmetic, such as __divti3.
    let modes = ["ti3", "ti2", "di2", "dc3", "sc3"];
    let is_support = symbol.starts_with("__") && modes.iter().any(|mode| symbol.ends_with(mode));
    (is_mathematics || is_support).then_some(PURE)
}

const TEXT: BytesCall = BytesCall {
    terminated: true,
    bounded: false,
    ignores_case: false,
    searches: false,
};

const fn row(control: ControlEffect, state: StateUse) -> Facts {
    Facts {
        control,
        state,
        hazard: None,
        writes: Writes::AsDeclared,
        compares: None,
    }
}

const fn comparing(call: BytesCall) -> Facts {
    let mut facts = PURE.writing(Writes::Nothing);
    facts.compares = Some(call);
    facts
}

const fn risking(hazard: Hazard) -> Facts {
    let hazard = Some(hazard);
    Facts { hazard, ..UNKNOWN }
}

impl Facts {
    const fn writing(self, writes: Writes) -> Self {
        Self { writes, ..self }
    }

    const fn filling(self, destination: Register, length: Length) -> Self {
        self.writing(Writes::Buffer {
            destination,
            length,
            source: None,
        })
    }
}
