//! A program at a terminal, under a shell with job control.

use std::fs::File;
use std::io::{Read, Write};
use std::process::Child;
use std::sync::mpsc::{Receiver, channel};
use std::time::Duration;

use super::subject::Subject;
use crate::support::*;

/// An interactive bash on a pseudo-terminal.
struct Terminal {
    shell: Child,
    keyboard: File,
    output: Receiver<Vec<u8>>,
    screen: String,
}

impl Terminal {
    fn open(workspace: &Workspace) -> Self {
        let pty = nix::pty::openpty(None, None).unwrap();
        let line = || pty.slave.try_clone().unwrap();
        let mut shell = workspace.command("setsid");
        shell.args([
            "--ctty",
            "env",
            "--default-signal",
            "PS1=ready>",
            "HISTFILE=",
        ]);
        shell.args(["bash", "--norc", "--noediting", "-i"]);
        let shell = shell.stdin(line()).stdout(line()).stderr(line()).spawn();
        let keyboard = File::from(pty.master);
        let mut display = keyboard.try_clone().unwrap();
        let (sender, output) = channel();
        std::thread::spawn(move || {
            let mut bytes = [0; 4096];
            while let Ok(count @ 1..) = display.read(&mut bytes) {
                let _ = sender.send(bytes[..count].to_vec());
            }
        });
        let mut terminal = Self {
            shell: shell.unwrap(),
            keyboard,
            output,
            screen: String::new(),
        };
        terminal.expect("", "ready>");
        terminal
    }

    /// Types `keys`, and returns what the screen shows before `text`.
    #[track_caller]
    fn expect(&mut self, keys: &str, text: &str) -> String {
        self.keyboard.write_all(keys.as_bytes()).unwrap();
        loop {
            if let Some((before, after)) = self.screen.clone().split_once(text) {
                self.screen = after.to_owned();
                return before.to_owned();
            }
            let bytes = self.output.recv_timeout(Duration::from_secs(60));
            let bytes = bytes.unwrap_or_else(|_| panic!("no `{text}` in: {}", self.screen));
            self.screen += &String::from_utf8_lossy(&bytes);
        }
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        let _ = self.shell.kill();
        let _ = self.shell.wait();
    }
}

fn start(subject: &Subject) -> Terminal {
    let mut terminal = Terminal::open(&subject.workspace);
    let command = format!("trace {}\n", subject.program.display());
    terminal.expect(&command, "<terminal 1, foreground 1>");
    terminal
}

#[test]
fn the_program_reads_the_terminal_and_what_is_typed_is_not_kept() {
    let subject = Subject::build("gcc", "terminal.c", "-O2");
    let mut terminal = start(&subject);
    terminal.expect("secret\n", "<6 characters>");
    let summary = terminal.expect("\x04", "ready>");
    assert_eq!(summary.trim().lines().count(), 1, "{summary}");
    assert_eq!(subject.calls()["answer"], 1);
    assert_eq!(super::inputs::kept(&subject.workspace), []);
}

#[test]
fn ctrl_c_is_left_to_the_program() {
    let subject = Subject::build("gcc", "terminal.c", "-O2");
    let mut terminal = start(&subject);
    terminal.expect("\x03", "<interrupted>");
    terminal.expect("fragile\n", "<7 characters>");
    terminal.expect("\x03", "ready>");
    terminal.expect("echo status $?\n", "status 130");
    assert_eq!(subject.calls()["on_signal"], 1);
}

#[test]
fn ctrl_z_stops_the_job_and_fg_continues_it() {
    let subject = Subject::build("gcc", "terminal.c", "-O2");
    let mut terminal = start(&subject);
    for _ in 0..2 {
        terminal.expect("\x1a", "Stopped");
        terminal.expect("", "ready>");
        terminal.expect("fg\n", "<continued>");
        terminal.expect("four\n", "<4 characters>");
    }
    terminal.expect("\x04", "ready>");
    terminal.expect("echo status $?\n", "status 0");
    assert_eq!(subject.calls()["answer"], 2);
}

#[test]
fn a_program_that_reads_a_file_does_not_wait_for_the_terminal() {
    let workspace = Workspace::new();
    workspace.write("input", "text");
    let command = format!(
        "trace {} input; echo status $?\n",
        real_program("gzip-O0").display()
    );
    Terminal::open(&workspace).expect(&command, "status 0");
    assert!(workspace.path("input.gz").exists());
}
