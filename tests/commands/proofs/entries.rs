//! Ways into a function that its own jumps do not show.

use super::*;

#[test]
fn a_cold_part_without_a_symbol_may_jump_back() {
    let w = Workspace::new();
    w.write(
        "p.cc",
        "__attribute__((noinline)) void may_throw(int x) { if (x == 42) throw x; }
volatile int sink;
extern \"C\" __attribute__((noinline)) int f(int x) {
    volatile int caught = 0;
    try { may_throw(x); } catch (int) { caught = 1; }
    if (caught) // taken
        return sink = 0;
    return 1;
}
int main(int argc, char **) { return f(argc + 40); }
",
    );
    is_not_proved(
        &w,
        "p.cc",
        "g++ -g -O2 -Wl,-x p.cc -o p; ./p x",
        &format!("{F} p"),
    );
}

#[test]
fn a_nested_function_may_leave_by_a_goto() {
    let w = Workspace::new();
    w.write(
        "p.c",
        "int f(int x) {
    __label__ out;
    int left = 0;
    void leave(void) { goto out; }
    if (x > 1) { leave(); return 2; }
    goto end;
out:
    left = 1;
end:
    if (left) // taken
        return 0;
    return 1;
}
int main(int argc, char **argv) { return f(argc); }
",
    );
    is_not_proved(
        &w,
        "p.c",
        "gcc -g p.c -o p; ./p x",
        "--strategy symbolic -- ./p",
    );
}

#[test]
fn other_code_may_jump_into_the_middle() {
    let w = Workspace::new();
    w.write(
        "p.c",
        "int f(int x) {
    int flag = 0;
    asm volatile(\".globl middle; middle:\");
    if (flag) // taken
        return 0;
    return 1;
}
asm(\".text; g: push %rbp; mov %rsp, %rbp; movl $1, -4(%rbp); jmp middle\");
int g(void);
int main(void) { return g(); }
",
    );
    is_not_proved(&w, "p.c", "gcc -g p.c -o p; ./p", &format!("{F} p"));
}

const RETRYING: &str = "#include <setjmp.h>
static long back[64];
int save(void *) __attribute__((returns_twice));
void resume(void *, int);
int f(int x) {
    int tries = 0;
    SAVE((void *)back);
    if (tries++) // taken
        return 0;
    if (x > 1) RESUME((void *)back, 1);
    return 1;
}
int main(int argc, char **argv) { return f(argc); }
";

#[test]
fn a_call_may_return_twice_by_any_route_and_name() {
    let w = Workspace::new();
    w.write("p.c", RETRYING);
    w.write(
        "save.s",
        "
        .globl save, resume
save:   mov (%rsp), %rax; mov %rax, (%rdi); mov %rsp, 8(%rdi); mov %rbp, 16(%rdi); ret
resume: mov 8(%rdi), %rsp; mov 16(%rdi), %rbp; add $8, %rsp; jmp *(%rdi)
        .section .note.GNU-stack
",
    );
    for flags in [
        "-DSAVE=setjmp -DRESUME=longjmp -fno-plt -Wl,-z,norelro",
        "-DSAVE=save -DRESUME=resume save.s",
    ] {
        is_not_proved(
            &w,
            "p.c",
            &format!("gcc -g p.c {flags} -o p; ./p x"),
            &format!("{F} p"),
        );
    }
}

#[test]
fn code_without_debug_information_may_call_the_function_again() {
    let w = Workspace::new();
    w.write(
        "p.c",
        "int again(int n);
int f(int n) {
    if (n == 0) // taken
        return 0;
    return again(n);
}
int main(void) { return f(5); }
",
    );
    w.write(
        "again.c",
        "int f(int);\nint again(int n) { return f(n - 1); }\n",
    );
    let script = "gcc -c again.c; gcc -g p.c again.o -o p; ./p";
    is_not_proved(&w, "p.c", script, &format!("{F} --arg n=5..9 p"));
}

#[test]
fn a_definition_may_have_its_only_use_in_a_handler() {
    let w = Workspace::new();
    w.write(
        "p.cc",
        "void may_throw(int x) { if (x == 42) throw x; }
extern \"C\" int f(int x) {
    int status = 0;
    try { may_throw(x); } catch (int) { return status; }
    if (x > 3 && x < 2 + (x & 1))
        return status; // taken
    return 1;
}
int main(int argc, char **) { return argc > 1 ? f(42) : f(1); }
",
    );
    is_not_proved(
        &w,
        "p.cc",
        "g++ -g p.cc -o p; ./p x",
        "--cover all-defs --strategy symbolic -- ./p",
    );
}
