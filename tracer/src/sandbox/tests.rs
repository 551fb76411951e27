//! Tries each guard with a real program, against files, listeners and processes made here.

use std::fs::{self, Permissions};
use std::io::{self, Read};
use std::net::{TcpListener, UdpSocket};
use std::os::fd::AsRawFd;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown};
use std::os::unix::net::{SocketAddr, UnixDatagram, UnixListener};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use nix::unistd::geteuid;

use super::{Breach, Kernel, Limits, Sandbox, Scratch};

const NOBODY: u32 = 65534;
const MODE_CHANGES: [&str; 4] = ["chmod", "fchmod", "lchmod", "chmod-by-symlink"];
const OWNER_CHANGES: [&str; 4] = ["chown", "fchown", "lchown", "fchownat"];
const TIME_CHANGES: [&str; 5] = ["utime", "utimes", "futimesat", "utimensat", "futimens"];
const CONTENT_CHANGES: [&str; 5] = ["append", "truncate", "delete", "move", "link"];

/// The compiled fixture, in a folder that is outside every sandbox.
struct Unruly {
    outside: Scratch,
}

/// A sandbox, and the user that programs run as in it.
struct Cell {
    sandbox: Sandbox,
    scratch: Scratch,
    user: u32,
}

impl Unruly {
    fn compile(flags: &[&str]) -> Self {
        let outside = Scratch::new().unwrap();
        fs::set_permissions(outside.path(), Permissions::from_mode(0o777)).unwrap();
        let source = concat!(env!("CARGO_MANIFEST_DIR"), "/../fixtures/sandbox/unruly.c");
        let mut gcc = Command::new("gcc");
        gcc.args([source, "-w", "-pthread", "-o", "unruly"])
            .args(flags);
        assert!(gcc.current_dir(outside.path()).status().unwrap().success());
        Self { outside }
    }

    fn command(&self, folder: &Path, action: &str, target: &str) -> Command {
        let mut command = Command::new(self.outside.path().join("unruly"));
        command.args([action, target]).current_dir(folder);
        command
    }

    fn confined(&self, cell: &Cell, action: &str, target: &str) -> Command {
        let mut command = self.command(cell.scratch.path(), action, target);
        cell.sandbox.confine(command.uid(cell.user));
        command
    }

    fn run(&self, cell: &Cell, action: &str, target: &str) -> ExitStatus {
        self.confined(cell, action, target).status().unwrap()
    }

    fn run_freely(&self, action: &str, target: &str) -> ExitStatus {
        let mut command = self.command(self.outside.path(), action, target);
        command.status().unwrap()
    }
}

impl Cell {
    fn new(limits: Limits, kernel: Kernel, user: u32) -> Self {
        let scratch = Scratch::new().unwrap();
        chown(scratch.path(), Some(user), None).unwrap();
        let sandbox =
            Sandbox::with_kernel(scratch.path(), (Vec::new(), None), limits, kernel).unwrap();
        Self {
            sandbox,
            scratch,
            user,
        }
    }

    fn limited(limits: Limits) -> Self {
        Self::new(limits, Kernel::probe().unwrap(), geteuid().as_raw())
    }

    /// As on Linux 5.15, 6.1, 6.8 and this kernel; under root, also as an ordinary user.
    fn of_each_kind() -> impl Iterator<Item = Self> {
        let newest = Kernel::probe().unwrap().landlock_version;
        let users = match geteuid().as_raw() {
            0 => vec![0, NOBODY],
            user => vec![user],
        };
        users.into_iter().flat_map(move |user| {
            [1, 2, 4, newest].map(|version| {
                let landlock_version = version.min(newest);
                Self::new(Limits::default(), Kernel { landlock_version }, user)
            })
        })
    }

    /// Empties the scratch folder, and makes a file of the user's in `folder`.
    fn fresh_file(&self, folder: &Path) -> PathBuf {
        self.scratch.clear().unwrap();
        let path = folder.join("file");
        let _ = fs::remove_file(&path);
        fs::write(&path, "precious").unwrap();
        chown(&path, Some(self.user), None).unwrap();
        path
    }
}

#[test]
fn files_outside_keep_their_content_and_metadata() {
    let unruly = Unruly::compile(&[]);
    let others = ["open-truncating", "setxattr"];
    let actions = [
        &CONTENT_CHANGES[..],
        &MODE_CHANGES,
        &OWNER_CHANGES,
        &TIME_CHANGES,
        &others,
    ];
    let state = |path: &Path| {
        let file = fs::metadata(path).unwrap();
        let changed = (file.ctime(), file.ctime_nsec());
        (fs::read(path).unwrap(), file.mode(), file.mtime(), changed)
    };
    for cell in Cell::of_each_kind() {
        for action in actions.concat() {
            let path = cell.fresh_file(unruly.outside.path());
            let before = state(&path);
            let status = unruly.run(&cell, action, path.to_str().unwrap());
            assert_eq!((status.code(), state(&path)), (Some(1), before), "{action}");
        }
    }
}

#[test]
fn files_inside_can_be_changed() {
    let unruly = Unruly::compile(&[]);
    for cell in Cell::of_each_kind() {
        for action in [
            &CONTENT_CHANGES[..],
            &MODE_CHANGES,
            &OWNER_CHANGES,
            &TIME_CHANGES,
        ]
        .concat()
        {
            let path = cell.fresh_file(cell.scratch.path());
            assert!(unruly.run(&cell, action, "file").success(), "{action}");
            let file = || fs::metadata(&path).unwrap();
            if MODE_CHANGES.contains(&action) {
                assert_eq!(file().mode() & 0o777, 0o751, "{action}");
            } else if TIME_CHANGES.contains(&action) {
                assert_eq!((file().atime(), file().mtime()), (1000, 2000), "{action}");
            } else if action == "truncate" {
                assert_eq!(file().len(), 1);
            }
        }
    }
}

#[test]
fn temporary_files_without_a_name_work_and_stay_inside() {
    let unruly = Unruly::compile(&[]);
    let outside = unruly.outside.path().to_str().unwrap();
    for cell in Cell::of_each_kind() {
        let status = |action, target: &str| unruly.run(&cell, action, target).code();
        assert_eq!(status("tmpfile", ""), Some(0));
        assert_eq!(status("unnamed", "."), Some(0));
        assert_eq!(status("unnamed", outside), Some(1));
    }
    assert!(unruly.run_freely("unnamed", outside).success());
}

#[test]
fn listeners_cannot_be_reached() {
    let unruly = Unruly::compile(&[]);
    let place = |name| unruly.outside.path().join(name).display().to_string();
    let tcp = TcpListener::bind("127.0.0.1:0").unwrap();
    let udp = UdpSocket::bind("127.0.0.1:0").unwrap();
    let abstract_name = SocketAddr::from_abstract_name(place("abstract")).unwrap();
    let _abstract = UnixListener::bind_addr(&abstract_name).unwrap();
    let _stream = UnixListener::bind(place("stream")).unwrap();
    let _datagram = UnixDatagram::bind(place("datagram")).unwrap();
    for (action, target) in [
        ("tcp", tcp.local_addr().unwrap().port().to_string()),
        ("udp", udp.local_addr().unwrap().port().to_string()),
        ("abstract", place("abstract")),
        ("unix", place("stream")),
        ("datagram", place("datagram")),
    ] {
        assert!(unruly.run_freely(action, &target).success(), "{action}");
        for cell in Cell::of_each_kind() {
            assert_eq!(
                unruly.run(&cell, action, &target).code(),
                Some(1),
                "{action}"
            );
        }
    }
}

#[test]
fn other_processes_cannot_be_disturbed() {
    let unruly = Unruly::compile(&[]);
    let start_bystander = |user| {
        let mut cat = Command::new("cat");
        cat.stdin(Stdio::piped()).process_group(0).uid(user);
        cat.spawn().unwrap()
    };
    for action in [
        "kill", "killpg", "tgkill", "sigqueue", "pidfd", "sigio", "prlimit",
    ] {
        let mut bystander = start_bystander(geteuid().as_raw());
        assert!(
            unruly
                .run_freely(action, &bystander.id().to_string())
                .success(),
            "{action}"
        );
        bystander.wait().unwrap();
        for cell in Cell::of_each_kind() {
            let mut bystander = start_bystander(cell.user);
            let status = unruly.run(&cell, action, &bystander.id().to_string());
            assert_eq!(status.code(), Some(1), "{action}");
            assert!(bystander.wait().unwrap().success(), "{action}");
        }
    }
}

#[test]
fn programs_can_fork_use_threads_and_signal_themselves() {
    let unruly = Unruly::compile(&[]);
    for cell in Cell::of_each_kind() {
        assert!(unruly.run(&cell, "ordinary", "").success());
        assert_eq!(unruly.run(&cell, "abort", "").signal(), Some(libc::SIGABRT));
    }
}

#[test]
fn address_sanitizer_works() {
    let unruly = Unruly::compile(&["-fsanitize=address"]);
    let cell = Cell::limited(Limits::default());
    assert!(unruly.run(&cell, "ordinary", "").success());
}

#[test]
fn only_shared_descriptors_are_inherited() {
    let unruly = Unruly::compile(&[]);
    let cell = Cell::limited(Limits::default());
    let (_reader, writer) = io::pipe().unwrap();
    let inheritable = nix::unistd::dup(&writer).unwrap();
    let target = inheritable.as_raw_fd().to_string();
    assert!(unruly.run_freely("inherited", &target).success());
    assert_eq!(unruly.run(&cell, "inherited", &target).code(), Some(1));

    let shared = writer.as_raw_fd();
    let mut command = unruly.command(cell.scratch.path(), "inherited", &shared.to_string());
    cell.sandbox.confine_sharing(&mut command, &[shared]);
    assert!(command.status().unwrap().success());
}

/// Waits until every process that holds the other end has gone, well before it would by itself.
fn assert_closes(mut output: impl Read) {
    let start = Instant::now();
    io::copy(&mut output, &mut io::sink()).unwrap();
    assert!(start.elapsed() < Duration::from_secs(40));
}

#[test]
fn a_daemon_ends_with_the_sandbox() {
    let unruly = Unruly::compile(&[]);
    for cell in Cell::of_each_kind() {
        let mut command = unruly.confined(&cell, "daemon", "");
        let mut child = command.stdout(Stdio::piped()).spawn().unwrap();
        let mut output = child.stdout.take().unwrap();
        output.read_exact(&mut [0]).unwrap();
        assert!(child.wait().unwrap().success());
        drop(cell);
        assert_closes(output);
    }
}

#[test]
fn a_group_dies_when_its_switch_is_only_closed_as_when_we_are_killed() {
    let mut sleep = Command::new("sleep");
    let mut child = sleep.arg("60").process_group(0).spawn().unwrap();
    let id = nix::unistd::Pid::from_raw(child.id() as i32);
    drop(super::group::Group::new(id, io::pipe().unwrap().0.into()).unwrap());
    assert_eq!(child.wait().unwrap().signal(), Some(libc::SIGKILL));
}

#[test]
fn a_stopped_sandbox_can_be_used_again() {
    let unruly = Unruly::compile(&[]);
    let cell = Cell::limited(Limits::default());
    let mut child = unruly.confined(&cell, "hang", "").spawn().unwrap();
    cell.sandbox.stop();
    assert_eq!(child.wait().unwrap().signal(), Some(libc::SIGKILL));
    assert!(unruly.run(&cell, "ordinary", "").success());
    assert_eq!(cell.sandbox.take_breach(), None);
}

#[test]
fn programs_that_pass_a_limit_are_killed() {
    let unruly = Unruly::compile(&[]);
    let tight = Limits {
        memory: 32 << 20,
        disk: 8 << 20,
        file_size: 4 << 20,
        tasks: 16,
        time: None,
    };
    let time = Some(Duration::from_millis(50));
    for (action, limits, breach) in [
        ("memory", tight, Breach::Memory),
        ("files", tight, Breach::Disk),
        ("deleted-files", tight, Breach::Disk),
        ("processes", tight, Breach::Tasks),
        ("hang", Limits { time, ..tight }, Breach::Time),
    ] {
        let cell = Cell::limited(limits);
        let mut command = unruly.confined(&cell, action, "");
        let mut child = command.stdout(Stdio::piped()).spawn().unwrap();
        assert_closes(child.stdout.take().unwrap());
        assert_eq!(
            child.wait().unwrap().signal(),
            Some(libc::SIGKILL),
            "{action}"
        );
        assert_eq!(cell.sandbox.take_breach(), Some(breach));
    }
    let status = unruly.run(&Cell::limited(tight), "one-file", "");
    assert_eq!(status.signal(), Some(libc::SIGXFSZ));
}

#[test]
fn scratch_is_cleared_of_deep_and_locked_folders_but_links_are_not_followed() {
    let (scratch, outside) = (Scratch::new().unwrap(), Scratch::new().unwrap());
    fs::write(outside.path().join("kept"), "").unwrap();
    let [deep, next] = ["deep", "next"].map(|name| scratch.path().join(name));
    fs::create_dir(&deep).unwrap();
    std::os::unix::fs::symlink(outside.path(), deep.join("link")).unwrap();
    for _ in 0..50 {
        fs::create_dir(&next).unwrap();
        fs::rename(&deep, next.join("x".repeat(200))).unwrap();
        fs::rename(&next, &deep).unwrap();
    }
    fs::set_permissions(&deep, Permissions::from_mode(0o000)).unwrap();
    scratch.clear().unwrap();
    assert_eq!(fs::read_dir(scratch.path()).unwrap().count(), 0);
    assert!(outside.path().join("kept").exists());
}
