//! What is known of the C library's functions: which leave no trace, and which the harness replaces.

/// They keep no state that a later call could observe. Output goes nowhere, so printing counts.
const STATELESS: &str = "\
    memchr memcmp memcpy memmem memmove mempcpy memrchr memset rawmemchr bcmp bcopy bzero memcmpeq \
    stpcpy stpncpy strcasecmp strcasestr strcat strchr strchrnul strcmp strcoll strcpy strcspn strlcat \
    strlcpy strlen strncasecmp strncat strncmp strncpy strnlen strpbrk strrchr strsep strspn strstr \
    strtok_r strverscmp wcschr wcscmp wcscpy wcslen wcsncmp wmemchr wmemcmp wmemcpy wmemset \
    atof atoi atol atoll strtod strtof strtoimax strtol strtold strtoll strtoul strtoull strtoumax \
    abs labs llabs div ldiv lldiv ffs ffsl bsearch qsort htonl htons ntohl ntohs localeconv nl_langinfo \
    isalnum isalpha isascii isblank iscntrl isdigit isgraph islower isprint ispunct isspace isupper \
    isxdigit tolower toupper ctype_b_loc ctype_tolower_loc ctype_toupper_loc ctype_get_mb_cur_max \
    errno_location stack_chk_fail sprintf snprintf vsprintf vsnprintf sscanf vsscanf \
    printf vprintf fprintf vfprintf puts fputs putchar putc fputc fwrite fflush perror";

/// Each also with the suffixes `f` and `l`.
const MATHEMATICS: &str = "\
    acos acosh asin asinh atan atan2 atanh cbrt ceil copysign cos cosh erf erfc exp exp10 exp2 expm1 \
    fabs fdim finite floor fma fmax fmin fmod fpclassify frexp hypot ilogb isinf isnan ldexp llrint \
    llround log log10 log1p log2 logb lrint lround modf nan nearbyint nextafter pow remainder remquo \
    rint round scalbln scalbn signbit sin sincos sinh sqrt tan tanh tgamma trunc";

/// Their results differ from one day, or one machine, to the next.
const CHANGEABLE: &str = "\
    time gettimeofday clock clock_gettime getenv secure_getenv getpid getuid geteuid getrandom \
    arc4random arc4random_uniform localtime localtime_r mktime gethostname getcwd";

/// Each outside function that the harness replaces, with the name of its replacement.
const REPLACED: [(&str, &str); 14] = [
    ("malloc", "own_malloc"),
    ("calloc", "own_calloc"),
    ("realloc", "own_realloc"),
    ("free", "own_free"),
    ("strdup", "own_strdup"),
    ("strndup", "own_strndup"),
    ("exit", "own_exit"),
    ("_exit", "own_exit"),
    ("_Exit", "own_exit"),
    ("abort", "own_abort"),
    ("__assert_fail", "own_abort"),
    ("__VERIFIER_error", "own_abort"),
    ("reach_error", "own_abort"),
    ("__VERIFIER_assume", "own_assume"),
];

fn lists(list: &str, name: &str) -> bool {
    list.split_whitespace().any(|listed| listed == name)
}

/// Whether calls of `name` can share a process, one after another.
pub(super) fn is_stateless(name: &str) -> bool {
    let plain = name
        .trim_start_matches('_')
        .trim_start_matches("isoc99_")
        .trim_start_matches("isoc23_");
    let plain = plain.trim_end_matches("_chk");
    let is_mathematics = |name| lists(MATHEMATICS, name);
    // The compiler's own arithmetic, such as __divti3.
    let is_support = name.starts_with("__")
        && ["ti3", "ti2", "di2", "dc3", "sc3"]
            .iter()
            .any(|end| name.ends_with(end));
    lists(STATELESS, plain)
        || is_mathematics(plain)
        || plain.strip_suffix(['f', 'l']).is_some_and(is_mathematics)
        || is_support
}

pub(super) fn is_changeable(name: &str) -> bool {
    lists(CHANGEABLE, name)
}

/// The harness's function that stands in for `name`.
pub(super) fn replacement(name: &str) -> Option<&'static str> {
    REPLACED
        .iter()
        .find(|(replaced, _)| *replaced == name)
        .map(|&(_, own)| own)
}

/// The result type of one of SV-COMP's `__VERIFIER_nondet_*` functions.
pub(super) fn nondet_type(name: &str) -> Option<&'static str> {
    Some(match name.strip_prefix("__VERIFIER_nondet_")? {
        "bool" | "_Bool" => "_Bool",
        "char" => "char",
        "uchar" | "u8" => "unsigned char",
        "short" => "short",
        "ushort" | "u16" => "unsigned short",
        "uint" | "unsigned" | "u32" => "unsigned int",
        "long" | "loff_t" => "long",
        "ulong" | "size_t" | "u64" => "unsigned long",
        "longlong" => "long long",
        "ulonglong" => "unsigned long long",
        "float" => "float",
        "double" => "double",
        _ => "int",
    })
}
