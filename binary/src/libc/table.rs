//! The table: each row gives the facts of the functions that it names.

use iced_x86::Register::{self, RDI, RDX, RSI};

use super::ControlEffect::{CallsBack, Ends, Exits, Returns, ReturnsTwice};
use super::Length::{Counted, Fixed, Line, Returned, ReturnedItems, Text};
use super::StateUse::{Changeable, Stateful, Stateless};
use super::{BytesCall, ControlEffect, Facts, Hazard, Length, StateUse, Writes};

pub(super) const UNKNOWN: Facts = risking(Hazard::Unknown);
const CALLING: Facts = row(CallsBack, Stateful);
const PURE: Facts = row(Returns, Stateless);
const STATEFUL: Facts = row(Returns, Stateful);

/// Each also with the suffixes `f` and `l`.
const MATHEMATICS: &str = "acos acosh asin asinh atan atan2 atanh cbrt ceil copysign cos cosh erf \
    erfc exp exp10 exp2 expm1 fabs fdim finite __finite floor fma fmax fmin fmod __fpclassify frexp \
    hypot ilogb isinf __isinf isnan __isnan ldexp llrint llround log log10 log1p log2 logb lrint \
    lround modf nan nearbyint nextafter pow remainder remquo rint round scalbln scalbn __signbit sin \
    sincos sinh sqrt tan tanh tgamma trunc";

/// C++'s allocation, exceptions, strings and streams, and the hooks of SV-COMP's programs.
const CALLING_PREFIXES: &str = "_Znw _Zna _Zdl _Zda __cxa_ _Unwind_ _ZNSa _ZNSs _ZNKSs _ZNSo _ZNSi \
    _ZNSd _ZStls _ZStrs _ZNSt7__cxx11 _ZNKSt7__cxx11 __VERIFIER_";
/// The same, for what is told by a part of its mangled name in `std`.
const CPP_PARTS: &str = "8ios_base 9basic_ios stream 13basic_filebuf 12__basic_file 4endl 5flush \
    7getline 5ctype 6localeC1Ev 6localeD 9terminate __throw_ exception _error bad_ out_of_range \
    invalid_argument _Rb_tree _List_node_base _Prime_rehash_policy _Hash_bytes";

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
        gethostname getcwd getppid getpgrp gettid getgid getegid timespec_get ftime times getrusage \
        uname getentropy pthread_self"),
    (Facts { state: Changeable, ..UNKNOWN }, "gethostid getlogin"),

    (row(Ends, Stateless), "__stack_chk_fail"),
    (row(Ends, Stateful), "abort _exit _Exit __assert_fail"),
    (row(Exits, Stateful), "exit quick_exit pthread_exit err errx verr verrx __cxa_throw \
        __cxa_rethrow _Unwind_Resume longjmp _longjmp siglongjmp"),
    (Facts { control: ReturnsTwice, ..risking(Hazard::ReturningTwice) }, "setjmp _setjmp sigsetjmp \
        __sigsetjmp getcontext vfork"),
    // The context that it loads has a floating-point mode and a stack of its own.
    (Facts { control: ReturnsTwice, ..UNKNOWN }, "swapcontext"),

    (risking(Hazard::Concurrency), "pthread_create thrd_create clone timer_create"),
    (risking(Hazard::Signals), "signal sigaction sigset __sysv_signal bsd_signal"),
    (risking(Hazard::Mapping), "mmap mremap shmat"),
    (risking(Hazard::FloatMode), "fesetround fesetenv feupdateenv fesetmode"),
    (risking(Hazard::Locale), "setlocale uselocale"),
    (risking(Hazard::Protection), "mprotect pkey_mprotect"),

    // Of these, it matters only that they have no hazard.
    (STATEFUL, "access alarm aligned_alloc asctime asprintf basename __xpg_basename btowc chdir \
        chmod chown clearerr closedir creat ctime ctime_r difftime dirfd dirname drand48 dup3 \
        faccessat fchdir fchmod fchmodat fchown fcntl fdatasync feclearexcept fegetround \
        fetestexcept fgetpos fileno flockfile fmemopen fnmatch __fpending __freading fseek fseeko \
        fsetpos fstat fstatat fsync ftell ftello ftruncate funlockfile futimens futimes futimesat \
        __fxstat getdelim __getdelim getline getopt getopt_long getopt_long_only \
        __posix_getopt getpagesize getrlimit gmtime gmtime_r inet_ntop inet_pton \
        _IO_getc _IO_putc isatty iswalnum iswalpha iswblank iswcntrl iswctype iswdigit iswgraph \
        iswlower iswprint iswpunct iswspace iswupper iswxdigit lgamma lgammaf lgammal link lrand48 \
        lseek lstat __lxstat mblen mbrlen mbrtowc mbsinit mbsrtowcs mbstowcs mbtowc memalign \
        memccpy mkdir mkdtemp mkstemp mrand48 munmap nanosleep open_memstream __open_2 __overflow \
        pipe poll posix_memalign putenv rand_r readdir readv reallocarray realpath \
        regcomp regerror regexec regfree remove rename rewind rewinddir rmdir select setbuf \
        setenv setlinebuf setvbuf sigaddset sigdelset sigemptyset sigfillset sigismember sleep \
        srand48 srandom stat strerror_r __xpg_strerror_r strftime strptime strsignal strxfrm \
        symlink sysconf timegm tmpfile toascii towlower towupper truncate tzset __uflow \
        umask unlink unlinkat unsetenv usleep utime utimensat utimes vasprintf vdprintf \
        vfscanf vscanf wcrtomb wcscat wcsncpy wcsrchr wcsstr wcstombs wcswidth wctob wctomb wctype \
        wcwidth wmemmove writev __xstat __tls_get_addr"),
    (CALLING, "atexit on_exit __cxa_atexit __libc_start_main __gmon_start__ bindtextdomain \
        dcgettext dgettext gettext ngettext textdomain error error_at_line warn warnx vwarn vwarnx \
        execl execlp execv execve execvp fork wait waitpid system popen pclose glob globfree ftw \
        nftw scandir getgrgid getgrnam getpwnam getpwuid kill raise sigprocmask qsort_r lfind \
        tdelete tdestroy tfind tsearch twalk _obstack_begin _obstack_free _obstack_newchunk \
        obstack_free __dynamic_cast __gcc_personality_v0 __gxx_personality_v0 reach_error"),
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
    let starts = |prefixes: &str| {
        prefixes
            .split_whitespace()
            .any(|prefix| symbol.starts_with(prefix))
    };
    let is_container = starts("_ZSt _ZNSt _ZNKSt")
        && CPP_PARTS
            .split_whitespace()
            .any(|part| symbol.contains(part));
    match () {
        _ if is_mathematics || is_support => Some(PURE),
        _ => (starts(CALLING_PREFIXES) || is_container).then_some(CALLING),
    }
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
    Facts { hazard, ..CALLING }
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
