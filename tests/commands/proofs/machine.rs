//! The stack, the registers, the floating-point mode and the constants are not always as usual.

use super::*;

#[test]
fn a_leaf_function_may_get_a_stack_that_is_not_aligned() {
    let w = Workspace::new();
    w.write(
        "p.c",
        "static int f(void) {
    long word;
    if ((unsigned long)&word % 16 == 0) // taken
        return 1;
    return 0;
}
int other(int x) { return f() + x * 0; }
int main(void) { return f() == other(0); }
",
    );
    is_not_proved(&w, "p.c", "gcc -g p.c -o p; ./p", &format!("{F} p"));
}

#[test]
fn a_callee_may_change_a_global_register_variable() {
    let w = Workspace::new();
    w.write(
        "p.c",
        "register long count asm(\"r12\");
void bump(void) { count++; }
void (*hook)(void) = bump;
int f(void) {
    count = 0;
    hook();
    if (count) // taken
        return 0;
    return 1;
}
int main(void) { return f(); }
",
    );
    is_not_proved(&w, "p.c", "gcc -g p.c -o p; ./p", &format!("{F} p"));
}

#[test]
fn the_floating_point_mode_may_be_set_anywhere() {
    let w = Workspace::new();
    w.write(
        "p.c",
        "#include <fenv.h>
#include <xmmintrin.h>
int f(double x) {
    if (x == ARGUMENT)
        if (CONDITION) // taken
            return 0;
    return 1;
}
int main(void) { SET; return f(ARGUMENT); }
",
    );
    let rounds_up = "-DARGUMENT=1.0 '-DCONDITION=x+1e-30>x'";
    for (flags, link) in [
        (format!("{rounds_up} '-DSET=fesetround(FE_UPWARD)'"), "-lm"),
        (format!("{rounds_up} '-DSET=_mm_setcsr(0x5f80)'"), ""),
        (
            "-DARGUMENT=1e-300 '-DCONDITION=x*1e-10==0' -DSET=".to_owned(),
            "-ffast-math",
        ),
    ] {
        let script = format!("gcc -g -c p.c {flags}; gcc p.o {link} -o p; ./p");
        let rows = is_not_proved(&w, "p.c", &script, &format!("{F} p"));
        some_reason_says(&rows, "the floating-point mode is unknown");
    }
}

#[test]
fn start_up_code_may_write_before_the_loader_protects() {
    let w = Workspace::new();
    w.write(
        "p.c",
        "__attribute__((section(\".data.rel.ro\"))) int level = 1;
static void nothing(void) {}
static void *choose(void) { level = 2; return nothing; }
void chosen(void) __attribute__((ifunc(\"choose\")));
int f(void) {
    if (level == 2) // taken
        return 0;
    return 1;
}
int main(void) { chosen(); return f(); }
",
    );
    w.write(
        "q.c",
        "extern void *__libc_stack_end;
int f(void) {
    if (__libc_stack_end) // taken
        return 0;
    return 1;
}
int main(void) { return f(); }
",
    );
    is_not_proved(&w, "p.c", "gcc -g p.c -o p; ./p", &format!("{F} p"));
    is_not_proved(&w, "q.c", "gcc -g -static q.c -o p; ./p", &format!("{F} p"));
}

#[test]
fn a_program_may_make_its_constants_writable() {
    let w = Workspace::new();
    w.write(
        "p.c",
        "static const int table[2] = {1, 2};
void unlock(const void *address);
int f(int i) {
    if (table[i & 1] == 7) // taken
        return 0;
    return 1;
}
int main(void) { unlock(table); *(volatile int *)table = 7; return f(0); }
",
    );
    w.write(
        "unlock.c",
        "#include <sys/mman.h>
void unlock(const void *address) { mprotect((void *)((long)address & -4096), 4096, 7); }
",
    );
    for (build, cause) in [
        ("gcc -g p.c unlock.c", "may change its own code"),
        (
            "gcc -c unlock.c; gcc -g p.c unlock.o",
            "constants may change",
        ),
    ] {
        let rows = is_not_proved(&w, "p.c", &format!("{build} -o p; ./p"), &format!("{F} p"));
        some_reason_says(&rows, cause);
    }
}

#[test]
fn proofs_see_through_x87_avx_and_bmi() {
    let w = Workspace::new();
    w.write(
        "p.c",
        "struct wide { int *place; long rest[2]; int *other; };
volatile int seen;
__attribute__((noinline)) void copy(struct wide *to, const struct wide *from) { *to = *from; }
int f(unsigned bits, unsigned by, short small) {
    long double third = small;
    if (third + 1 > 40000) // dead
        seen = 1;
    if (__builtin_popcount((bits >> (by & 7)) & ~by & 15) > 4) // shifted
        seen = 2;
    int local = 0;
    struct wide one = { 0, { 0, 0 }, &local }, two;
    copy(&two, &one);
    for (unsigned round = 0; round < by; round++)
        *two.other += 1;
    if (local == 50) // taken
        return 0;
    return 1;
}
int main(void) { return f(0, 50, 0); }
",
    );
    for build in ["gcc -O0", "clang -O0"] {
        let script = format!("{build} -g -march=x86-64-v3 p.c -o p && ./p");
        is_not_proved(&w, "p.c", &script, &format!("{F} p"));
        proof(&w, "p.c", &format!("{F} p"));
        let rows = marked(&w, "p.c", "// shifted", &format!("{F} p"));
        assert!(rows.iter().any(|row| row["verdict"] == "infeasible"));
    }
}
