//! Programs that use fixed names and sockets, in the sandbox.

use std::net::TcpListener;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::UnixListener;

use super::assert_covered;
use crate::support::{Run, Workspace};

const START: &str = r#"#include <arpa/inet.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>
struct sockaddr_un named(const char *path) { struct sockaddr_un it = {AF_UNIX}; strcpy(it.sun_path, path); return it; }
struct sockaddr_in port(int number) { return (struct sockaddr_in){AF_INET, htons(number), {htonl(INADDR_LOOPBACK)}}; }
"#;
const TALKER: &str = r#"
int passed(int family, void *address, int size, int byte) {
    int server = socket(family, SOCK_STREAM, 0), client = socket(family, SOCK_STREAM, 0);
    if (bind(server, address, size) | listen(server, 1) | connect(client, address, size)) exit(5);
    write(client, &byte, 1), byte = 0, read(accept(server, 0, 0), &byte, 1);
    return byte;
}
int acts(int byte) { return byte == 'K' ? puts("ok") : 0; }
int main(void) {
    if ((open("/tmp/" NAME, O_CREAT | O_EXCL, 0600) | chmod("/tmp/" NAME, 0400) | shm_open("/" NAME, O_CREAT | O_EXCL, 0600)) < 0) exit(4);
    struct sockaddr_un path = named("/tmp/" NAME ".socket");
    struct sockaddr_in local = port(4567);
    acts(passed(AF_INET, &local, sizeof local, passed(AF_UNIX, &path, sizeof path, getchar())));
}"#;
const ESCAPER: &str = r#"
int main(int count, char **words) {
    struct sockaddr_un path = named(words[1]);
    struct sockaddr_in local = port(atoi(words[2]));
    FILE *file = fopen(words[3], "w");
    if (file) fputs("changed", file), fclose(file);
    chmod(words[3], 0), fchmod(0, 0), unlink(words[1]);
    return socket(AF_INET, SOCK_STREAM, 0) < 0 | (socket(AF_UNIX, SOCK_DGRAM, 0) >= 0) << 1
        | !connect(socket(AF_INET, SOCK_STREAM, 0), (void *)&local, sizeof local) << 2
        | (path = named(words[4]), !connect(socket(AF_UNIX, SOCK_STREAM, 0), (void *)&path, sizeof path)) << 3;
}"#;

#[test]
fn each_run_has_temporary_folders_and_a_loopback_of_its_own() {
    let w = Workspace::new();
    let name = format!("pathlode-talker-{}", std::process::id());
    w.write(
        "talker.c",
        format!("#define NAME \"{name}\"\n{START}{TALKER}"),
    );
    let searched = w
        .shell("gcc -g -w talker.c -o talker && generate --max-iter 10 -- ./talker")
        .succeeds();
    assert_covered(&searched.rows(), "acts");
    assert!(
        w.rows("generated/suite.csv")
            .iter()
            .all(|it| it["status"] == "0")
    );
    w.shell(&format!(
        "trace --suite generated/suite.csv ./talker && ! ls /tmp/{name} && ! ls /dev/shm/{name}"
    ))
    .succeeds();
}

#[test]
fn the_real_files_and_sockets_stay_out_of_its_reach() {
    let (w, elsewhere) = (
        Workspace::new(),
        tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap(),
    );
    let tcp = TcpListener::bind("127.0.0.1:0").unwrap();
    let in_tmp = tempfile::tempdir_in("/tmp").unwrap();
    let sockets = [
        in_tmp.path().join("a"),
        in_tmp.path().join("b"),
        elsewhere.path().join("c"),
    ];
    let _listeners = sockets.each_ref().map(|it| UnixListener::bind(it).unwrap());
    let victim = in_tmp.path().join("victim");
    std::fs::write(&victim, "whole").unwrap();
    w.write("empty/.keep", "");
    w.write("escaper.c", [START, ESCAPER].concat());
    let [doomed, others @ ..] = sockets.each_ref().map(|it| it.display());
    let (port, path) = (tcp.local_addr().unwrap().port(), victim.display());
    let rows = others.map(|it| format!("{it},{doomed} {port} {path} {it},{path},empty,0\n"));
    w.write(
        "suite.csv",
        format!("name,args,stdin,dir,status\n{}", rows.concat()),
    );
    w.shell("gcc -g -w escaper.c -o escaper && trace --suite suite.csv ./escaper")
        .succeeds();
    assert_eq!(std::fs::read(&victim).unwrap(), b"whole");
    assert!(victim.metadata().unwrap().permissions().mode() & 0o600 != 0 && sockets[0].exists());
}
