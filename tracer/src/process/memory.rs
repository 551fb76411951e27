//! A traced process's address space, through its files in `/proc`.

use std::cell::OnceCell;
use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

use pathlode_binary::Elf;
use pathlode_binary::address::{Bias, FileAddress, ProcessAddress};

use super::Thread;

pub(super) const PAGE: u64 = 4096;

/// The memory of a process, until that calls `exec`.
pub struct Memory {
    /// Missing in the child of a process that has made itself undumpable.
    file: Option<File>,
    /// The auxiliary vector: pairs of a key and a value.
    auxiliary: Vec<u8>,
    syscall_instruction: OnceCell<ProcessAddress>,
}

/// One line of `/proc/PID/maps`.
#[derive(Clone, Debug)]
pub struct Mapping {
    pub range: Range<u64>,
    pub writable: bool,
    pub executable: bool,
    pub file_offset: u64,
    pub inode: u64,
    /// A file, a name such as `[stack]`, or empty.
    pub path: PathBuf,
}

impl Memory {
    pub fn open(thread: Thread) -> io::Result<Self> {
        Ok(Self {
            file: Some(open_file(thread)?),
            auxiliary: thread.read_proc("auxv")?,
            syscall_instruction: OnceCell::new(),
        })
    }

    /// The memory of a child that this process has forked.
    pub(crate) fn of_child(&self, child: Thread) -> Self {
        Self {
            file: open_file(child).ok(),
            auxiliary: self.auxiliary.clone(),
            syscall_instruction: self.syscall_instruction.clone(),
        }
    }

    pub fn read(&self, address: ProcessAddress, bytes: &mut [u8]) -> io::Result<()> {
        self.file()?
            .read_exact_at(bytes, address.0)
            .map_err(gone_if_empty)
    }

    /// Writes also to pages that the process itself cannot write to.
    pub fn write(&self, address: ProcessAddress, bytes: &[u8]) -> io::Result<()> {
        self.file()?
            .write_all_at(bytes, address.0)
            .map_err(gone_if_empty)
    }

    pub fn read_word(&self, address: ProcessAddress) -> io::Result<u64> {
        let mut word = [0; 8];
        self.read(address, &mut word)?;
        Ok(u64::from_le_bytes(word))
    }

    /// Up to `length` bytes, as far as they are mapped.
    pub(crate) fn read_some(&self, address: ProcessAddress, length: usize) -> Vec<u8> {
        let mut bytes = vec![0; length];
        let read = self
            .file()
            .and_then(|file| file.read_at(&mut bytes, address.0));
        bytes.truncate(read.unwrap_or(0));
        bytes
    }

    /// A NUL-terminated path, if `address` holds one.
    pub fn read_path(&self, address: ProcessAddress) -> Option<PathBuf> {
        let bytes = self.read_some(address, libc::PATH_MAX as usize);
        let text = std::ffi::CStr::from_bytes_until_nul(&bytes).ok()?;
        Some(OsStr::from_bytes(text.to_bytes()).into())
    }

    /// A value that the kernel gave the program at `exec`, such as `AT_BASE`; 0 if it gave none.
    pub fn auxiliary(&self, key: u64) -> u64 {
        let pairs = self.auxiliary.as_chunks::<8>().0.as_chunks::<2>().0;
        let found = pairs
            .iter()
            .find(|[found, _]| u64::from_le_bytes(*found) == key);
        found.map_or(0, |[_, value]| u64::from_le_bytes(*value))
    }

    /// Where the kernel has put the executable, which starts at `entry`.
    pub fn bias_of_executable(&self, entry: FileAddress) -> Bias {
        Bias(self.auxiliary(libc::AT_ENTRY).wrapping_sub(entry.0))
    }

    fn file(&self) -> io::Result<&File> {
        self.file
            .as_ref()
            .ok_or_else(|| ErrorKind::PermissionDenied.into())
    }

    /// The vDSO has one in every process, so none need be written over code that other threads run.
    pub(super) fn syscall_instruction(&self) -> io::Result<ProcessAddress> {
        if let Some(known) = self.syscall_instruction.get() {
            return Ok(*known);
        }
        let start = self.auxiliary(libc::AT_SYSINFO_EHDR);
        let mut bytes = [0; 2 * PAGE as usize];
        let length = self.file()?.read_at(&mut bytes, start)?;
        let found = bytes[..length]
            .windows(2)
            .position(|pair| pair == [0x0f, 0x05]);
        let offset = found
            .ok_or_else(|| io::Error::new(ErrorKind::Unsupported, "the process has no vDSO"))?;
        Ok(*self
            .syscall_instruction
            .get_or_init(|| ProcessAddress(start + offset as u64)))
    }
}

impl Thread {
    /// A file of this thread in `/proc`.
    pub fn proc_path(self, name: impl std::fmt::Display) -> PathBuf {
        format!("/proc/{}/{name}", self.0).into()
    }

    /// These files claim to be empty, so `fs::read` would take them a few bytes at a time.
    pub(crate) fn read_proc(self, name: impl std::fmt::Display) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::with_capacity(2 * PAGE as usize);
        File::open(self.proc_path(name))?
            .take(u64::MAX)
            .read_to_end(&mut bytes)?;
        Ok(bytes)
    }

    /// The value on the line that starts with `key` in one of its files in `/proc`.
    pub fn proc_field(self, name: impl std::fmt::Display, key: &str) -> io::Result<String> {
        let text = self.read_proc(name)?;
        let text = String::from_utf8_lossy(&text);
        let value = text.lines().find_map(|line| line.strip_prefix(key));
        value
            .map(|value| value.trim().to_owned())
            .ok_or_else(|| ErrorKind::InvalidData.into())
    }

    /// Its process's mappings, by address.
    pub fn mappings(self) -> io::Result<Vec<Mapping>> {
        let text = self.read_proc("maps")?;
        Ok(text
            .split(|&byte| byte == b'\n')
            .filter_map(Mapping::parse)
            .collect())
    }
}

impl Mapping {
    fn parse(line: &[u8]) -> Option<Self> {
        let hex = |digits: &str| u64::from_str_radix(digits, 16).ok();
        let fields: Vec<_> = line.splitn(6, |&byte| byte == b' ').collect();
        let [range, access, offset, _device, inode, path] = fields[..] else {
            return None;
        };
        let (start, end) = str::from_utf8(range).ok()?.split_once('-')?;
        Some(Self {
            range: hex(start)?..hex(end)?,
            writable: access.contains(&b'w'),
            executable: access.contains(&b'x'),
            file_offset: hex(str::from_utf8(offset).ok()?)?,
            inode: str::from_utf8(inode).ok()?.parse().ok()?,
            path: OsStr::from_bytes(path.trim_ascii_start()).into(),
        })
    }

    /// Where `library` has been put, given that this is a mapping of its code.
    pub fn bias_of(&self, library: &Elf) -> Option<Bias> {
        self.bias_among(&code_segments(library))
    }

    /// As [`Self::bias_of`], from the library's [`code_segments`].
    pub(crate) fn bias_among(&self, segments: &[(u64, FileAddress)]) -> Option<Bias> {
        let (_, address) = segments
            .iter()
            .find(|it| it.0 / PAGE == self.file_offset / PAGE)?;
        Some(Bias(self.range.start.wrapping_sub(address.0 / PAGE * PAGE)))
    }
}

/// The offset in the file and the address of each.
pub(crate) fn code_segments(file: &Elf) -> Vec<(u64, FileAddress)> {
    let code = file.segments().iter().filter(|segment| segment.executable);
    code.map(|it| (it.file_range.start as u64, it.address))
        .collect()
}

fn open_file(thread: Thread) -> io::Result<File> {
    File::options()
        .read(true)
        .write(true)
        .open(thread.proc_path("mem"))
}

/// The memory of a process that has been killed reads as an empty file.
fn gone_if_empty(error: io::Error) -> io::Error {
    match error.kind() {
        ErrorKind::UnexpectedEof | ErrorKind::WriteZero => {
            io::Error::from_raw_os_error(libc::ESRCH)
        }
        _ => error,
    }
}
