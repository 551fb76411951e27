//! A private space for a program that uses fixed names: its own copies of the temporary folders, and
//! a network with nothing but a loopback interface.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Write};
use std::os::fd::{AsFd, AsRawFd, IntoRawFd, OwnedFd};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use nix::mount::{MsFlags, mount};
use nix::sched::{CloneFlags, unshare};
use pathlode_binary::Elf;

use super::mounts::{self, TEMPORARY_FOLDERS, by_descriptor};
use crate::process::Thread;
use crate::sys::{confinement, ptrace};

/// The functions by which a program comes to a name that others share.
const SHARING: [&str; 4] = ["socket", "shm_open", "sem_open", "tmpnam"];

pub(super) struct Space {
    /// In the order in which they are to be entered.
    pub namespaces: Vec<OwnedFd>,
    layers: Vec<Layer>,
}

/// One temporary folder.
struct Layer {
    path: &'static Path,
    /// As the program sees it.
    merged: File,
    /// What the program has changed.
    changes: File,
    mount: u64,
}

/// Whether `program` or a library of its own names a temporary folder, or can open a socket.
pub(super) fn is_wanted_by(program: &Path) -> bool {
    static KNOWN: Mutex<BTreeMap<PathBuf, bool>> = Mutex::new(BTreeMap::new());
    let mut known = KNOWN.lock().unwrap_or_else(PoisonError::into_inner);
    *known.entry(program.to_owned()).or_insert_with(|| {
        // The paths of its sources may well begin like that.
        let home = PathBuf::from_iter(program.iter().take(3));
        let names_folder = |bytes: &[u8]| {
            TEMPORARY_FOLDERS.into_iter().any(|folder| {
                memchr::memmem::find_iter(bytes, folder)
                    .any(|at| !bytes[at..].starts_with(home.as_os_str().as_encoded_bytes()))
            })
        };
        let wants = |elf: &Elf| {
            elf.mentions(&SHARING) || elf.loaded_sections().into_iter().any(names_folder)
        };
        match Elf::open(program) {
            Ok(elf) => wants(&elf) || elf.own_libraries().iter().any(wants),
            // A script may start anything.
            Err(_) => true,
        }
    })
}

impl Space {
    /// Fails unless the kernel allows namespaces. `scratch` stays the real folder in it.
    pub(super) fn new(scratch: &Path, program: &Path) -> io::Result<Self> {
        let (answers, mut answer) = io::pipe()?;
        let parent = std::process::id();
        // There is no way back out of a user namespace, so a child makes them all.
        let builder = Thread(ptrace::fork_and_run(move || {
            let built = build(scratch).ok().filter(|_| program.exists());
            let _ = writeln!(answer, "{}", built.unwrap_or_default());
            let waits =
                io::pipe().map(|(mut never, _open)| ptrace::wait_for_release(parent, &mut never));
            waits.is_ok().into()
        })?);
        let mut line = String::new();
        _ = BufReader::new(answers).read_line(&mut line);
        let space = Self::take_from(builder, line.trim_end());
        builder.kill();
        ptrace::wait(builder.0, 0)?;
        space
    }

    fn take_from(builder: Thread, descriptors: &str) -> io::Result<Self> {
        if descriptors.is_empty() {
            return Err(io::ErrorKind::Unsupported.into());
        }
        let mut namespaces = Vec::new();
        for name in ["ns/user", "ns/mnt", "ns/net"] {
            let theirs = File::open(builder.proc_path(name))?;
            if theirs.metadata()?.ino() != Path::new("/proc/self").join(name).metadata()?.ino() {
                namespaces.push(theirs.into());
            }
        }
        let mut layers = Vec::new();
        for (folder, descriptor) in TEMPORARY_FOLDERS.into_iter().zip(descriptors.split(' ')) {
            if descriptor != "-" {
                let merged = File::open(builder.proc_path(format_args!("root{folder}")))?;
                layers.push(Layer {
                    path: Path::new(folder),
                    changes: File::open(builder.proc_path(format_args!("fd/{descriptor}")))?,
                    mount: mount_of(&merged)?,
                    merged,
                });
            }
        }
        Ok(Self { namespaces, layers })
    }

    /// Its copies of the temporary folders.
    pub(super) fn folders(&self) -> impl Iterator<Item = PathBuf> {
        self.layers.iter().map(|it| by_descriptor(&it.merged))
    }

    fn layer_of(&self, file: impl AsFd) -> Option<&Layer> {
        let mount = mount_of(file).ok()?;
        self.layers.iter().find(|it| it.mount == mount)
    }

    /// Whether a change to `file` stays within it.
    pub(super) fn holds(&self, file: impl AsFd) -> bool {
        self.layer_of(file).is_some()
    }

    /// Whether `file` was made within it, and does not just show through.
    pub(super) fn has_made(&self, file: impl AsFd) -> bool {
        let made = || {
            let (layer, place) = (
                self.layer_of(&file)?,
                by_descriptor(&file).read_link().ok()?,
            );
            let copy = by_descriptor(&layer.changes).join(place.strip_prefix(layer.path).ok()?);
            copy.symlink_metadata().ok()
        };
        made().is_some()
    }

    pub(super) fn is_changed(&self) -> bool {
        let is_changed = |it: &Layer| {
            fs::read_dir(by_descriptor(&it.changes)).map_or(true, |mut it| it.next().is_some())
        };
        self.layers.iter().any(is_changed)
    }

    /// Removes each file that was made or changed in it, and says whether there was any.
    pub(super) fn tidy(&self) -> bool {
        let mut removed = false;
        for layer in &self.layers {
            let mut folders = vec![PathBuf::new()];
            while let Some(folder) = folders.pop() {
                let entries = fs::read_dir(by_descriptor(&layer.changes).join(&folder));
                for entry in entries.into_iter().flatten().flatten() {
                    let place = folder.join(entry.file_name());
                    let seen = by_descriptor(&layer.merged).join(&place);
                    match entry.file_type().is_ok_and(|it| it.is_dir()) {
                        true if layer.path.join(&place).is_dir() => folders.push(place),
                        true => removed |= fs::remove_dir_all(seen).is_ok(),
                        false => removed |= fs::remove_file(seen).is_ok(),
                    }
                }
            }
        }
        removed
    }
}

/// Moves this process to a new space. Gives the descriptor of each folder's changes, or a dash.
fn build(scratch: &Path) -> io::Result<String> {
    mounts::own_mounts()
        .or_else(|_| mounts::enter_user_namespace().and_then(|()| mounts::own_mounts()))?;
    unshare(CloneFlags::CLONE_NEWNET)?;
    confinement::raise_loopback()?;
    // Otherwise a port that one run has used is refused to the next.
    _ = fs::write("/proc/sys/net/ipv4/tcp_max_tw_buckets", "0");
    // The changes lie beneath the scratch folder, where no path leads.
    let real_scratch = File::open(scratch)?;
    mounts::mount_memory(scratch)?;
    let store = File::open(scratch)?;
    let mut descriptors = Vec::new();
    for (number, path) in TEMPORARY_FOLDERS.map(Path::new).into_iter().enumerate() {
        let changes = match File::open(path) {
            Ok(real) if !path.is_symlink() => mounts::overlay((&store, number), path, &real)?,
            _ => None,
        };
        descriptors.push(changes.map_or("-".to_owned(), |it| it.into_raw_fd().to_string()));
    }
    let source = by_descriptor(&real_scratch);
    mount(
        Some(&source),
        scratch,
        None::<&str>,
        MsFlags::MS_BIND,
        None::<&str>,
    )?;
    Ok(descriptors.join(" "))
}

fn mount_of(file: impl AsFd) -> io::Result<u64> {
    let name = format_args!("fdinfo/{}", file.as_fd().as_raw_fd());
    let id = Thread(std::process::id().cast_signed()).proc_field(name, "mnt_id:")?;
    id.parse().map_err(io::Error::other)
}
