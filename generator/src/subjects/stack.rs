//! The call stack of a stopped process, from the `.eh_frame` of the program and its libraries.

use std::fmt;
use std::sync::Arc;

use pathlode_binary::address::{Bias, FileAddress};
use pathlode_binary::{Binary, unwind};
use pathlode_coverage::view::Place;
use pathlode_tracer::failure::blamed_line;
use pathlode_tracer::process::{Tracee, Unwinder};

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

impl Frame {
    pub(crate) fn to_place(&self) -> Place {
        let source = self.place.rsplit_once(':').filter(|_| self.is_own);
        let source = source.and_then(|(file, line)| Some((file, line.parse().ok()?)));
        let (file, line) = source.unwrap_or((&self.place, 0));
        Place {
            function: self.function.clone(),
            file: file.to_owned(),
            line,
        }
    }
}

impl fmt::Display for Frame {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{} ({})", self.function, self.place)
    }
}

/// Innermost first, and as far as it can be followed.
pub(crate) fn unwind(tracee: &Tracee, binaries: &[Arc<Binary>]) -> Vec<Frame> {
    let (Ok(registers), Ok(mappings)) = (tracee.registers(), tracee.thread().mappings()) else {
        return Vec::new();
    };
    let unwinder = Unwinder::new(&mappings, |at| tracee.memory().read_word(at).ok());
    let own = binaries
        .iter()
        .filter_map(|it| Some((tracee.bias_of(it.elf()).ok()?, &**it)));
    name_frames(unwinder.frames(&registers), &Vec::from_iter(own))
}

/// `own` has the binaries whose functions are the subject's.
pub(super) fn name_frames<'e>(
    frames: impl Iterator<Item = (Bias, unwind::Frame<'e>)>,
    own: &[(Bias, &Binary)],
) -> Vec<Frame> {
    let name = |(bias, unwind::Frame { elf, address })| {
        let binary = own.iter().find(|it| it.0 == bias);
        let frame = binary.and_then(|it| own_frame(it.1, address));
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
    frames.take(MAX_FRAMES).map(name).collect()
}

fn own_frame(program: &Binary, address: FileAddress) -> Option<Frame> {
    let function = program.function(program.function_at(address)?);
    let place = blamed_line(program, address).map_or(address.to_string(), |location| {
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
