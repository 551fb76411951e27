//! What an outside function without a summary can do to the flow of control.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Conduct {
    /// It may write any memory that it can reach, but runs no code of the program.
    Returns,
    /// It never returns, and runs no more of the program.
    Ends,
    /// It never returns, but may run handlers.
    Exits,
    /// It may also call the program's functions.
    Unknown,
    /// After it, the program no longer follows the engine's model.
    Unpredictable,
}

const RETURNS: &str = "printf fprintf sprintf snprintf vprintf vfprintf vsprintf vsnprintf puts fputs putchar putc fputc \
    fwrite fflush perror sscanf scanf fscanf getchar getc fgetc fgets fread ungetc feof ferror read write open close \
    fopen fclose getenv time clock rand random srand realloc strerror strtod strtof strtold atof frexp ldexp modf \
    strlen strnlen strcmp strncmp memcmp strchr memchr strrchr strspn strcspn strpbrk strstr memcpy memmove mempcpy \
    memset strcpy stpcpy strncpy strcat strncat strdup strndup strtok strtol strtoll strtoul strtoull localeconv";
const ENDS: &str = "abort _exit _Exit __assert_fail __stack_chk_fail";
const EXITS: &str = "exit quick_exit err errx verr verrx __cxa_throw __cxa_rethrow _Unwind_Resume longjmp _longjmp siglongjmp";
const UNPREDICTABLE: &str = "setjmp _setjmp sigsetjmp __sigsetjmp __builtin_setjmp getcontext swapcontext vfork clone \
    pthread_create thrd_create signal sigaction sigset __sysv_signal bsd_signal timer_create \
    fesetround fesetenv feupdateenv fesetmode mprotect";

pub(crate) fn conduct(name: &str) -> Conduct {
    let lists = [
        (RETURNS, Conduct::Returns),
        (ENDS, Conduct::Ends),
        (EXITS, Conduct::Exits),
        (UNPREDICTABLE, Conduct::Unpredictable),
    ];
    let name = super::plain_name(name);
    let found = lists
        .into_iter()
        .find(|(names, _)| names.split(' ').any(|listed| listed == name));
    found.map_or(Conduct::Unknown, |(_, conduct)| conduct)
}
