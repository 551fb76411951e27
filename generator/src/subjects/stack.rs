//! The call stack of a stopped process, from the `.eh_frame` of the program and its libraries.

use std::fmt;
use std::path::PathBuf;

use gimli::{
    BaseAddresses, CfaRule, EhFrame, LittleEndian, RegisterRule, UnwindContext, UnwindSection,
    X86_64,
};
use object::{Object, ObjectSection, ObjectSymbol};
use pathlode_binary::address::{Bias, FileAddress, ProcessAddress};
use pathlode_binary::{Binary, Elf};
use pathlode_tracer::process::{Mapping, Memory, Tracee};
use rustc_hash::FxHashMap;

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

/// The registers by their DWARF numbers; 16 is the return address.
type Machine = [u64; 17];
const STACK_POINTER: usize = 7;
const POSITION: usize = 16;

/// A file that is mapped into the process.
struct Module {
    bytes: Vec<u8>,
    bias: Bias,
}

/// Innermost first, and as far as it can be followed.
pub(crate) fn unwind(tracee: &Tracee, program: &Binary) -> Vec<Frame> {
    let (Ok(r), Ok(mappings)) = (tracee.registers(), tracee.thread().mappings()) else {
        return Vec::new();
    };
    let mut machine: Machine = [
        r.rax, r.rdx, r.rcx, r.rbx, r.rsi, r.rdi, r.rbp, r.rsp, r.r8, r.r9, r.r10, r.r11, r.r12,
        r.r13, r.r14, r.r15, r.rip,
    ];
    let own_bias = tracee.memory().bias_of_executable(program.entry());
    let mut modules: FxHashMap<PathBuf, Option<Module>> = FxHashMap::default();
    let mut frames = Vec::new();
    for depth in 0..MAX_FRAMES {
        // A return address may already belong to the next line, or the next function.
        let address = ProcessAddress(machine[POSITION].wrapping_sub(u64::from(depth > 0)));
        let mapping = mappings
            .iter()
            .find(|m| m.executable && m.range.contains(&address.0));
        let module = mapping.and_then(|m| {
            modules
                .entry(m.path.clone())
                .or_insert_with(|| Module::open(m))
                .as_ref()
        });
        let caller = match mapping.zip(module) {
            Some((mapping, module)) => {
                let frame = own_frame(program, own_bias.to_file(address));
                frames.push(frame.unwrap_or_else(|| module.frame(mapping, address)));
                module.caller(&machine, address, tracee.memory())
            }
            None if depth == 0 => after_wild_call(machine, tracee.memory()),
            None => None,
        };
        let Some(caller) = caller else { break };
        machine = caller;
    }
    frames
}

/// A call through a bad pointer has pushed its return address and done nothing else.
fn after_wild_call(mut machine: Machine, memory: &Memory) -> Option<Machine> {
    machine[POSITION] = memory
        .read_word(ProcessAddress(machine[STACK_POINTER]))
        .ok()?;
    machine[STACK_POINTER] += 8;
    Some(machine)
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

impl Module {
    fn open(mapping: &Mapping) -> Option<Self> {
        let bias = mapping.bias_of(&Elf::open(&mapping.path).ok()?)?;
        Some(Self {
            bytes: std::fs::read(&mapping.path).ok()?,
            bias,
        })
    }

    fn frame(&self, mapping: &Mapping, address: ProcessAddress) -> Frame {
        let address = self.bias.to_file(address);
        let name = || {
            let file = object::File::parse(&*self.bytes).ok()?;
            let mut symbols = file.dynamic_symbols().chain(file.symbols());
            let symbol = symbols.find(|s| address.0.wrapping_sub(s.address()) < s.size())?;
            Some(symbol.name().ok()?.to_owned())
        };
        let place = mapping
            .path
            .file_name()
            .unwrap_or_default()
            .display()
            .to_string();
        Frame {
            function: name().unwrap_or_else(|| address.to_string()),
            place,
            is_own: false,
        }
    }

    fn caller(
        &self,
        machine: &Machine,
        address: ProcessAddress,
        memory: &Memory,
    ) -> Option<Machine> {
        let file = object::File::parse(&*self.bytes).ok()?;
        let section = file.section_by_name(".eh_frame")?;
        let table = EhFrame::new(section.data().ok()?, LittleEndian);
        let bases = BaseAddresses::default().set_eh_frame(section.address());
        let mut context = UnwindContext::new();
        let address = self.bias.to_file(address).0;
        let row = table
            .unwind_info_for_address(&bases, &mut context, address, EhFrame::cie_from_offset)
            .ok()?;
        let CfaRule::RegisterAndOffset { register, offset } = *row.cfa() else {
            return None;
        };
        let base = machine
            .get(usize::from(register.0))?
            .wrapping_add_signed(offset);
        let mut caller = *machine;
        let mut has_return_address = false;
        for (register, rule) in row.registers() {
            if let (Some(value), RegisterRule::Offset(offset)) =
                (caller.get_mut(usize::from(register.0)), rule)
            {
                *value = memory
                    .read_word(ProcessAddress(base.wrapping_add_signed(*offset)))
                    .ok()?;
                has_return_address |= *register == X86_64::RA;
            }
        }
        caller[STACK_POINTER] = base;
        has_return_address.then_some(caller)
    }
}
