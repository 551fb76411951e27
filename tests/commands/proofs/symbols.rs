//! Calls that do not reach the function that their name suggests.

use super::*;

const WARNING: &str = "void err(const char *message);
int f(int x) {
    int bad = 0;
    if (x > 1) { err(\"too many\"); bad = 1; }
    if (bad) // taken
        return 0;
    return 1;
}
int main(int argc, char **argv) { return f(argc); }
";

#[test]
fn a_function_with_a_name_of_libc_is_not_libcs() {
    let w = Workspace::new();
    w.write("p.c", WARNING);
    w.write("err.c", "void err(const char *message) {}\n");
    w.write("other.c", "void other(void) {}\n");
    let library = |source| format!("gcc -shared -fPIC {source} -o liberr.so");
    let link = "gcc -g p.c -L. -Wl,--no-as-needed -lerr -Wl,-rpath,\"$PWD\" -o p";
    for build in [
        format!("{}; {link}", library("err.c")),
        // The linker saw only libc's.
        format!("{}; {link}; {}", library("other.c"), library("err.c")),
        "gcc -c err.c; gcc -g p.c err.o -o p".to_owned(),
        "gcc -c err.c; gcc -g -static p.c err.o -o p".to_owned(),
    ] {
        is_not_proved(&w, "p.c", &format!("{build}; ./p x"), &format!("{F} p"));
    }
}

#[test]
fn libc_may_call_the_programs_own_allocator() {
    let w = Workspace::new();
    w.write(
        "q.cc",
        "extern \"C\" {
int freed;
void free(void *) { freed = 1; }
int f(int *block) {
    freed = 0;
    operator delete(block);
    if (freed) // taken
        return 0;
    return 1;
}
}
int main() { return f(new int); }
",
    );
    is_not_proved(&w, "q.cc", "g++ -g q.cc -o p; ./p", &format!("{F} p"));
}

const LIMITED: &str = "int limit(void);
int f(int x) {
    if (x < limit())
        if (x > 50) // taken
            return 0;
    return 1;
}
";
const CALL: &str = "echo 'int f(int); int main(void) { return f(70); }' > main.c; gcc main.c $MORE ./lib.so -o p; ./p";

#[test]
fn a_call_reaches_the_version_that_it_was_bound_to() {
    let w = Workspace::new();
    w.write("f.c", LIMITED);
    w.write(
        "limit.c",
        "__attribute__((symver(\"limit@V1\"))) int limit_old(void) { return 10; }
__attribute__((symver(\"limit@@V2\"))) int limit_new(void) { return 100; }
",
    );
    w.write(
        "versions",
        "V1 { global: limit; }; V2 { global: limit; f; local: *; } V1;",
    );
    let build = "gcc -g -shared -fPIC limit.c f.c -Wl,--version-script=versions -o lib.so";
    is_not_proved(
        &w,
        "f.c",
        &format!("{build}; {CALL}"),
        &format!("{F} lib.so"),
    );
}

#[test]
fn a_librarys_weak_definition_may_be_replaced() {
    let w = Workspace::new();
    w.write(
        "f.c",
        format!("{LIMITED}__attribute__((weak)) int limit(void) {{ return 10; }}\n"),
    );
    w.write("limit.c", "int limit(void) { return 100; }\n");
    for flags in ["", "-fno-plt"] {
        let script = format!("gcc -g -shared -fPIC {flags} f.c -o lib.so; MORE=limit.c; {CALL}");
        is_not_proved(&w, "f.c", &script, &format!("{F} lib.so"));
    }
}

#[test]
fn an_ifunc_is_not_the_function_of_libc_that_it_is_named_after() {
    let w = Workspace::new();
    let resolver = "static int hundred(int x) { return 100; }
static void *choose(void) { return hundred; }
int htons(int) __attribute__((ifunc(\"choose\"), visibility(\"default\")));
";
    w.write(
        "f.c",
        LIMITED
            .replace("limit(void)", "htons(int)")
            .replace("limit()", "htons(0)")
            + resolver,
    );
    let script = format!("gcc -g -shared -fPIC f.c -o lib.so; {CALL}");
    is_not_proved(&w, "f.c", &script, &format!("{F} lib.so"));
}
