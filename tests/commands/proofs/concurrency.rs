//! Memory that another thread or a signal handler writes.

use super::*;

/// `start` must have `tell` run beside `f`.
const WAITING: &str = "volatile int ready;
int f(long rounds) {
    int twice = 2 * rounds;
    if (twice == 7) // dead
        return 2;
    ready = 0;
    for (long i = 0; i < rounds; i++)
        if (ready) // taken
            return 1;
    return 0;
}
int tell(void *unused) { for (;;) ready = 1; }
void start(void);
int main(int argc, char **argv) {
    if (argc > 1) start();
    return f(argc > 1 ? 1L << 40 : 3) != 1;
}
";

#[test]
fn a_thread_counts_however_it_is_started() {
    let w = Workspace::new();
    w.write("p.c", WAITING);
    w.write("c11.c", "#include <threads.h>\nint tell(void *);\nvoid start(void) { thrd_t t; thrd_create(&t, tell, 0); }\n");
    w.write(
        "raw.s",
        "
        .globl start
start:  mov $56, %eax          # clone(CLONE_VM | CLONE_SIGHAND | CLONE_THREAD, stack)
        mov $0x10900, %edi
        lea stack+8192(%rip), %rsi
        syscall
        test %eax, %eax
        jz tell
        ret
        .lcomm stack, 8192
        .section .note.GNU-stack
",
    );
    for (build, cause) in [
        ("gcc -g p.c c11.c", "uses thrd_create"),
        ("gcc -g p.c raw.s", "has the instruction syscall"),
        (
            "gcc -shared -fPIC c11.c -o libc11.so; gcc -g p.c -L. -lc11 -Wl,-rpath,'$ORIGIN'",
            "libc11.so uses thrd_create",
        ),
    ] {
        let options = format!("{F} p");
        let rows = is_not_proved(&w, "p.c", &format!("{build} -o p; ./p x"), &options);
        some_reason_says(&rows, cause);
    }
    proof(&w, "p.c", &format!("{F} p"));
}

#[test]
fn a_thread_of_the_cpp_library_counts_in_a_whole_program() {
    let w = Workspace::new();
    let start = "#include <thread>\nvoid start() { std::thread(tell, nullptr).detach(); }\n";
    w.write("p.cc", format!("{WAITING}{start}"));
    is_not_proved(
        &w,
        "p.cc",
        "g++ -g p.cc -o p; ./p x",
        "--strategy symbolic -- ./p",
    );
}

#[test]
fn a_thread_of_openmp_counts() {
    let w = Workspace::new();
    let main = "#include <stdlib.h>
int main(void) {
#pragma omp parallel sections num_threads(2)
    {
#pragma omp section
        _Exit(f(1L << 40) != 1);
#pragma omp section
        tell(0);
    }
}
";
    w.write(
        "p.c",
        format!("{}{main}", WAITING.split("void start").next().unwrap()),
    );
    is_not_proved(
        &w,
        "p.c",
        "gcc -g -fopenmp p.c -o p; ./p",
        &format!("{F} p"),
    );
}

#[test]
fn a_signal_handler_counts_for_a_single_function() {
    let w = Workspace::new();
    let start = "#include <signal.h>
#include <unistd.h>
static void ring(int signal) { ready = 1; }
void start(void) { ssignal(SIGALRM, ring); ualarm(1000, 1000); }
";
    w.write("p.c", format!("{WAITING}{start}"));
    is_not_proved(&w, "p.c", "gcc -g p.c -o p; ./p x", &format!("{F} p"));
}

#[test]
fn a_library_without_threads_costs_no_proof() {
    let w = Workspace::new();
    w.write("p.cc", WAITING.replace("// dead", "").replace("// taken", "// dead") + "#include <iostream>\n#include <string>\nvoid say(std::string text) { std::cout << text << std::endl; }\n");
    w.write(
        "quiet.cc",
        "#include <cstdio>\nvoid start() { std::puts(\"no thread\"); }\n",
    );
    w.shell("g++ -shared -fPIC quiet.cc -o libquiet.so; g++ -g p.cc -L. -lquiet -Wl,-rpath,'$ORIGIN' -o p").succeeds();
    let reason = proof(&w, "p.cc", &format!("{F} p"));
    assert!(reason.ends_with("for any caller"), "{reason}");
}

#[test]
fn only_a_handler_that_has_the_registers_is_taken_to_resume_a_crash() {
    let w = Workspace::new();
    let program = |mark, mend| {
        format!(
            "#define _GNU_SOURCE
#include <signal.h>
int cell;
int f(int *pointer) {{
    asm volatile(\"movl (%%rdx), %%eax\" : : \"d\"(pointer) : \"eax\");
    if (!pointer) // {mark}
        return 0;
    return 1;
}}
static void handle(int number, siginfo_t *info, void *context) {{ {mend}; }}
int main(void) {{
    sigaction(SIGSEGV, &(struct sigaction){{.sa_sigaction = handle, .sa_flags = SA_SIGINFO}}, 0);
    return f(0);
}}
"
        )
    };
    w.write(
        "p.c",
        program(
            "taken",
            "((ucontext_t *)context)->uc_mcontext.gregs[REG_RDX] = (long)&cell",
        ),
    );
    is_not_proved(&w, "p.c", "gcc -g p.c -o p; ./p", &format!("{F} p"));
    w.write("p.c", program("dead", "cell = 1"));
    w.shell("gcc -g p.c -o p").succeeds();
    let reason = proof(&w, "p.c", &format!("{F} p"));
    assert!(
        reason.ends_with("no signal handler that resumes a crash"),
        "{reason}"
    );
}
