//! Libraries that a program opens with `dlopen`.

use super::assert_covered;
use crate::support::{Run, Workspace};

const PLUGIN: &str = "#include <string.h>
int level;
__attribute__((constructor)) static void prepare(void) { if (level == 0) level = 1; }
int handle(const char *text) {
    if (!strncmp(text, \"PLUG\", 4)) return level;
    return *(unsigned *)text * 2654435761u == 0xdeadbeef ? 2 : 0;
}";
const HOST: &str = "#include <dlfcn.h>
#include <stdio.h>
int reacts(int result) { return result == 1 ? puts(\"one\") : 0; }
int main(int count, char **words) {
    char line[32] = \"\";
    if (LATE && (!fgets(line, sizeof line, stdin) || line[0] != '>')) return 9;
    void *plugin = dlopen(NAME, RTLD_NOW);
    if (!plugin) return 8;
    if (!LATE) fgets(line + 1, sizeof line - 1, stdin);
    reacts(((int (*)(const char *))dlsym(plugin, \"handle\"))(line + 1));
    return dlclose(plugin);
}";

fn built(flags: &str) -> Workspace {
    let w = Workspace::new();
    w.write("plugin.c", PLUGIN);
    w.write("host.c", HOST);
    w.shell(&format!("gcc -g -fPIC -shared plugin.c -o plugin.so && gcc -g -w {flags} host.c '-Wl,-rpath,$ORIGIN' -o host"))
        .succeeds();
    w
}

#[test]
fn a_plugin_is_searched_however_it_is_named_and_its_tests_take_that_of_another_build() {
    for (flags, command) in [
        (
            "-DLATE=1 '-DNAME=\"plugin.so\"'",
            "generate --max-iter 40 -- ./host",
        ),
        (
            "-DLATE=0 '-DNAME=words[1]'",
            "generate --max-iter 40 -- ./host ./plugin.so",
        ),
        (
            "-DLATE=0 '-DNAME=\"./plugin.so\"'",
            "echo a | trace ./host && mine -q traces >kept && generate --max-iter 40 mined",
        ),
    ] {
        let w = built(flags);
        let rows = w.shell(command).succeeds().rows();
        let open = rows
            .iter()
            .filter(|it| it["verdict"] != "covered" && it["function"] != "main");
        assert_eq!(
            Vec::from_iter(open.map(|it| &it["function"])),
            ["prepare"],
            "{flags}"
        );
        assert_covered(&rows, "handle");
        w.shell("trace --suite generated/suite.csv ./host")
            .succeeds();
        w.write("other/plugin.c", PLUGIN.replace("level = 1", "level = 5"));
        w.shell("cp host other && cd other && gcc -g -fPIC -shared plugin.c -o plugin.so && trace --suite ../generated/suite.csv ./host").exits_with(1);
    }
}

#[test]
fn concolic_execution_follows_the_input_into_a_library() {
    let w = built("-DLATE=0 '-DNAME=\"plugin.so\"'");
    w.write("seed", "abcdefgh");
    let searched = w
        .shell("generate --strategy symbolic --max-iter 20 --seeds seed -- ./host")
        .succeeds();
    assert_covered(&searched.rows(), "handle");
}

#[test]
fn plugins_that_only_some_inputs_open_are_searched_and_have_ids_of_their_own() {
    let w = Workspace::new();
    w.write("a.c", PLUGIN);
    w.write("b.c", PLUGIN);
    w.write(
        "host.c",
        HOST.replace(
            "void *plugin",
            "char name[999]; sprintf(name, \"%s/%c.so\", FOLDER, 'a' + line[9] % 2);\nvoid *plugin",
        ),
    );
    let script =
        "mkdir plugins; for it in a b; do gcc -g -fPIC -shared $it.c -o plugins/$it.so; done
                  gcc -g -w -DLATE=1 -DNAME=name -DFOLDER=\\\"$PWD/plugins\\\" host.c -o host";
    w.shell(script).succeeds();
    for (options, says) in [("", "Starting again with"), ("--resume", "Going on from")] {
        let searched = w
            .shell(&format!("generate --max-iter 10 {options} -- ./host"))
            .succeeds();
        let rows = searched.says(says).rows();
        let verdict = |id: &str| {
            rows.iter()
                .find(|it| it["target"] == id)
                .map(|it| it["verdict"].clone())
        };
        assert_eq!(verdict("handle:5:jump").unwrap(), "covered");
        assert!(verdict("handle@b.c:5:jump").is_some());
    }
}
