//! The call stack of a stopped process, from the `.eh_frame` of the program and its libraries.

use std::fmt;
use std::ops::Range;

use pathlode_binary::address::{Bias, FileAddress, ProcessAddress};
use pathlode_binary::{Binary, Elf, unwind};
use pathlode_tracer::process::{Mapping, Tracee};

const MAX_FRAMES: usize = 48;

/// One call on a stack.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Frame {
    pub function: String,
    /// A file and line, or for a frame without debug information the file that holds its code.
    pub place: String,
    /// Whether it is in one of the program's own functions.
    pub is_own: bool,
}

impl fmt::Display for Frame {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{} ({})", self.function, self.place)
    }
}

/// A stopped process, with the files whose code is mapped into it.
struct Process<'a> {
    tracee: &'a Tracee,
    modules: Vec<(Range<u64>, Bias, Elf)>,
}

impl unwind::AddressSpace for Process<'_> {
    fn word(&self, address: ProcessAddress) -> Option<u64> {
        self.tracee.memory().read_word(address).ok()
    }

    fn code(&self, address: ProcessAddress) -> Option<(&Elf, FileAddress)> {
        let (_, bias, elf) = self.modules.iter().find(|m| m.0.contains(&address.0))?;
        Some((elf, bias.to_file(address)))
    }
}

/// Innermost first, and as far as it can be followed.
pub(crate) fn unwind(tracee: &Tracee, program: &Binary) -> Vec<Frame> {
    let (Ok(r), Ok(mappings)) = (tracee.registers(), tracee.thread().mappings()) else {
        return Vec::new();
    };
    let registers = [
        r.rax, r.rdx, r.rcx, r.rbx, r.rsi, r.rdi, r.rbp, r.rsp, r.r8, r.r9, r.r10, r.r11, r.r12,
        r.r13, r.r14, r.r15, r.rip,
    ];
    let open = |mapping: &Mapping| {
        let elf = mapping
            .executable
            .then(|| Elf::open(&mapping.path).ok())??;
        Some((mapping.range.clone(), mapping.bias_of(&elf)?, elf))
    };
    let modules = mappings.iter().filter_map(open).collect();
    let process = Process { tracee, modules };
    let own_bias = tracee.memory().bias_of_executable(program.entry());
    let own = process.modules.iter().find(|module| module.1 == own_bias);
    let name = |unwind::Frame { elf, address }| {
        let is_own = own.is_some_and(|own| own.2.path() == elf.path());
        let frame = own_frame(program, address).filter(|_| is_own);
        frame.unwrap_or_else(|| Frame {
            function: elf
                .name_at(address)
                .map_or(address.to_string(), str::to_owned),
            place: elf
                .path()
                .file_name()
                .unwrap_or_default()
                .display()
                .to_string(),
            is_own: false,
        })
    };
    let frames = unwind::frames(&process, registers).take(MAX_FRAMES);
    frames.map(name).collect()
}

fn own_frame(program: &Binary, address: FileAddress) -> Option<Frame> {
    let function = program.function(program.function_at(address)?);
    let place = program
        .location(address)
        .map_or(address.to_string(), |location| {
            format!(
                "{}:{}",
                program.files()[location.file as usize].display(),
                location.line
            )
        });
    Some(Frame {
        function: function.name.clone(),
        place,
        is_own: true,
    })
}
