//! What is an input of a function, and what is put down to it.

use super::{covered, generate, tests_pass};
use crate::support::{Finished, Workspace};

fn search(source: &str, options: &str) -> (Workspace, Finished) {
    let w = Workspace::new();
    w.write("s.c", source);
    let finished = generate(&w, &format!("--max-iter 6 {options} --function f s.c"));
    (w, finished)
}

#[test]
fn a_static_table_is_an_input_only_if_some_code_writes_it() {
    let table = "#include <string.h>
        static struct op { const char *name; int code; } ops[] = {{\"add\", 1}, {\"sub\", 2}, {0, 0}};
        static struct op *find(int n) { return &ops[n & 1]; }
        static void bump(struct op *op) { op->code++; }
        int f(int n) { for (struct op *op = ops; op->name; op++) if (op->code == 9) return 9; return find(n)->code; }\n";
    for (other, is_written) in [
        (
            "int g(struct op *o) { (void)bump; return memcmp(ops, o, sizeof *o); }",
            false,
        ),
        ("void g(int n) { ops[n].code = n; }", true),
        ("void g(void) { bump(ops + 1); }", true),
        ("void g(int n) { find(n)->code = 0; }", true),
        ("void g(int n) { memset(ops, 0, n); }", true),
    ] {
        let (w, _) = search(&format!("{table}{other}"), "");
        assert_eq!(
            w.read("generated/tests.c").contains(") == 9"),
            is_written,
            "{other}"
        );
    }
}

#[test]
fn a_wrongly_guessed_length_makes_no_crash() {
    for source in [
        "int f(const char *text, size_t flags) { int n = 0; if (!text) return -1; while (*text++) n++; return flags & 1 ? -n : n; }",
        "int f(const char *text, int count) { int n = 0; if (!text) return -1; while (*text++) n++; return n < count; }",
        "struct item { char *label; size_t count; };
         int f(struct item it) { int n = 0; if (!it.label) return -1; while (it.label[n]) n++; return (size_t)n < it.count; }",
        "int f(const char *src, int *src_len) { int s = 0; for (int i = 0; src && src_len && i < *src_len; i++) s += src[i]; return s; }",
 "int f(const unsigned char *p, size_t size, size_t n) { int s = 0; for (size_t i = 0; p && size < 9 && i < size * n; i++) s += p[i]; return s; }",
 "void f(char *out, const char *in, size_t len) { for (size_t i = 0; out && in && i < len; i++) out[2 * i] = out[2 * i + 1] = in[i]; }",
 "int f(const char *s, size_t from, size_t len) { int t = 0; for (size_t i = 0; s && from < 50 && i < len; i++) t += s[from + i]; return t; }",
 "int f(const int *pair, size_t mode) { if (!pair) return -1; return mode == 1 ? pair[1] : 0; }",
    ] {
        search(&format!("#include <stddef.h>\n{source}"), "--fail-on-crash");
    }
}

#[test]
fn an_overrun_that_no_length_explains_is_a_crash() {
    for source in [
        "int f(const int *a, int n, int i) { return a && i >= 0 && i <= n ? a[i] : 0; }",
        "int f(const char *s, int quote) { if (!s || *s != '(') return quote; while (*s != ')') s++; return 1; }",
    ] {
        search(source, "").1.says("reads past the end");
    }
}

#[test]
fn a_function_pointer_that_is_only_stored_is_not_always_null() {
    for member in [
        "void *(*hook)(size_t)",
        "double (*hook)(struct hooks *, const char *)",
    ] {
        let source = format!(
            "#include <stddef.h>
             struct hooks {{ {member}; }};
             struct hooks current;
             void f(struct hooks *h) {{ if (h && h->hook) current = *h; }}"
        );
        let (w, finished) = search(&source, "");
        assert_eq!(covered(&finished.rows()).len(), 4, "{member}");
        tests_pass(&w, "s.c");
    }
}

#[test]
fn a_callback_has_exactly_the_type_of_its_pointer() {
    let source = "struct p { int state; };
        struct settings { int (*on_end)(struct p *); };
        int reads(const struct p *p) { return p && p->state == 7; }
        int fits(struct p *const p) { return p && p->state == 8; }
        int f(struct p *p, const struct settings *s) { return p && s && s->on_end && s->on_end(p) ? 3 : 0; }";
    let tests = search(source, "").0.read("generated/tests.c");
    assert!(
        tests.contains("= fits") && !tests.contains("reads"),
        "{tests}"
    );
}

#[test]
fn a_crash_is_put_down_to_its_real_cause() {
    let null = "struct n { struct n *next, *prev, *child; };
        void f(struct n *parent, struct n *item) {
            if (!parent || !item) return;
            if (item != parent->child && item->next == 0) parent->child->prev = item->prev;
        }";
    search(null, "").1.says("child is NULL");
    let wild = "int f(int i, int v) { int a[2] = {0, 0}; return v > 1000 && v < a[i] ? 1 : 0; }";
    let said = search(wild, "").1.says("distinct failure").stderr.clone();
    assert!(!said.contains("malloc"), "{said}");
}
