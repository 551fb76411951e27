//! The outside functions that the harness replaces, and those whose results are inputs.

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

const ALLOCATORS: [&str; 5] = ["malloc", "calloc", "realloc", "strdup", "strndup"];

/// The harness's function that stands in for `name`.
pub(super) fn replacement(name: &str) -> Option<&'static str> {
    REPLACED
        .iter()
        .find(|(replaced, _)| *replaced == name)
        .map(|&(_, own)| own)
}

/// Whether code with these imports allocates, and a compiled test would count the same allocations:
/// there, the C library's own pass through `malloc` too.
pub(super) fn counts_allocations<'a>(imports: impl IntoIterator<Item = &'a String> + Copy) -> bool {
    let allocates = |it: &String| ALLOCATORS.contains(&&**it);
    let may_allocate = |it: &String| {
        ["dup", "asprintf", "qsort", "getline", "alloc"]
            .iter()
            .any(|part| it.contains(part))
            || it.starts_with("_Z")
    };
    imports.into_iter().any(allocates)
        && imports
            .into_iter()
            .all(|it| allocates(it) || !may_allocate(it))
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
