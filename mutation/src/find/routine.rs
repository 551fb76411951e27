//! One function's instructions, with where each comes from and how control passes between them.

use iced_x86::{
    FlowControl, Instruction, InstructionInfoFactory, Mnemonic, OpAccess, OpKind, Register,
};
use pathlode_binary::address::FileAddress;
use pathlode_binary::outline::{Body, Copies, callee_name, never_returns, place};
use pathlode_binary::{Binary, Change, Code, FunctionId, RelocationTarget};
use pathlode_source::MappedFile;

/// The general registers, and above them the vector registers, that a call may change.
const CALLER_SAVED: u32 = 0xffff_0fc7;

pub(super) struct Routine<'a> {
    pub binary: &'a Binary,
    pub id: FunctionId,
    pub body: &'a Body,
    pub code: Code,
    pub notes: Vec<Note>,
    /// The registers that no instruction names.
    unused: u32,
}

#[derive(Default)]
pub(super) struct Note {
    pub origin: Origin,
    /// The number of the inlined copy that it is in.
    pub copy: u32,
    pub next: Vec<usize>,
    pub previous: Vec<usize>,
    /// An instruction that all ways to another pass comes before that one. None if no way leads here.
    pub order: Option<u32>,
    pub reads: u32,
    pub writes: u32,
    pub stores: bool,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum Origin {
    /// A file and an offset in it.
    Source(u32, usize),
    /// A file that is not at hand, or a line without a column.
    Elsewhere,
    #[default]
    NoLine,
}

/// A bit for a general or a vector register, whichever part of it is named.
pub(crate) fn bit(register: Register) -> u32 {
    match register {
        _ if register.is_gpr() => 1 << register.full_register().number(),
        _ if register.is_vector_register() && register.number() < 16 => {
            1 << (16 + register.number())
        }
        _ => 0,
    }
}

/// The registers that an instruction reads and writes, and whether it writes to memory.
pub(crate) fn uses(
    factory: &mut InstructionInfoFactory,
    instruction: &Instruction,
) -> (u32, u32, bool) {
    let info = factory.info(instruction);
    let writes = |access| {
        !matches!(
            access,
            OpAccess::Read | OpAccess::CondRead | OpAccess::NoMemAccess
        )
    };
    let all = |is_wanted: &dyn Fn(OpAccess) -> bool| {
        let wanted = info
            .used_registers()
            .iter()
            .filter(|it| is_wanted(it.access()));
        wanted.fold(0, |all, it| all | bit(it.register()))
    };
    let stores = info.used_memory().iter().any(|it| writes(it.access()));
    (all(&|it| it != OpAccess::Write), all(&writes), stores)
}

pub(super) fn is_call(instruction: &Instruction) -> bool {
    instruction.mnemonic() == Mnemonic::Call
}

impl<'a> Routine<'a> {
    pub(super) fn new(
        binary: &'a Binary,
        id: FunctionId,
        body: &'a Body,
        copies: &Copies,
        files: &[MappedFile],
    ) -> Self {
        let (code, mut factory, mut used) = (binary.code(id), InstructionInfoFactory::new(), 0);
        let note = |instruction: &Instruction| {
            let address = FileAddress(instruction.ip());
            let (reads, writes, stores) = uses(&mut factory, instruction);
            used |= reads | writes;
            let origin = place(binary, address).map(|at| match files[at.file as usize].text() {
                Some(text) if at.column > 0 => {
                    Origin::Source(at.file, text.offset(at.line, at.column))
                }
                _ => Origin::Elsewhere,
            });
            Note {
                origin: origin.unwrap_or_default(),
                copy: copies.at(binary.function(id), address).0,
                writes: writes
                    | if is_call(instruction) {
                        CALLER_SAVED
                    } else {
                        0
                    },
                stores: stores && !is_call(instruction),
                reads,
                ..Note::default()
            }
        };
        let notes = code.instructions.iter().map(note).collect();
        Self {
            binary,
            id,
            body,
            code,
            notes,
            unused: !used,
        }
    }

    /// Fills in the flow of control. `ends` says of a function that it never returns.
    pub(super) fn link(&mut self, ends: &dyn Fn(FunctionId) -> bool) {
        for (index, instruction) in self.code.instructions.iter().enumerate() {
            let address = FileAddress(instruction.ip());
            let table = self
                .branch_at(address)
                .filter(|_| Code::is_dispatch(instruction));
            let jump = Code::direct_target(instruction).filter(|_| !is_call(instruction));
            let targets = table
                .into_iter()
                .flat_map(|it| it.targets.iter().copied())
                .chain(jump);
            let goes_on =
                Code::falls_through(instruction) && !self.is_final_call(instruction, ends);
            let next = self.code.following(index).filter(|_| goes_on);
            self.notes[index].next = targets
                .filter_map(|it| self.code.index_of(it))
                .chain(next)
                .collect();
        }
        let roots = self.code.landing_pads.iter().chain(&self.code.labels);
        let roots = roots.chain([&self.binary.function(self.id).address]);
        let mut pending = Vec::from_iter(roots.filter_map(|it| self.code.index_of(*it)));
        let mut orders = 0..;
        while let Some(index) = pending.pop() {
            if self.notes[index].order.is_none() {
                self.notes[index].order = orders.next();
                for next in self.notes[index].next.clone() {
                    self.notes[next].previous.push(index);
                    pending.push(next);
                }
            }
        }
    }

    fn is_final_call(&self, call: &Instruction, ends: &dyn Fn(FunctionId) -> bool) -> bool {
        let behind_slot = || match self
            .binary
            .slot_behind(FileAddress(call.ip_rel_memory_address()))?
        {
            RelocationTarget::Local(target) => self.binary.function_starting_at(*target),
            _ => None,
        };
        is_call(call)
            && (never_returns(self.binary, &self.code, call)
                || self.callee(call).contains("__throw_")
                || self
                    .binary
                    .callee(call)
                    .or_else(behind_slot)
                    .is_some_and(ends))
    }

    pub(super) fn callee(&self, call: &Instruction) -> &str {
        callee_name(self.binary, &self.code, call)
    }

    pub(super) fn at(&self, index: usize) -> &Instruction {
        &self.code.instructions[index]
    }

    pub(super) fn address(&self, index: usize) -> FileAddress {
        FileAddress(self.at(index).ip())
    }

    pub(super) fn branch_at(&self, address: FileAddress) -> Option<&pathlode_binary::Branch> {
        let found = self
            .code
            .branches
            .binary_search_by_key(&address, |it| it.address);
        found.ok().map(|index| &self.code.branches[index])
    }

    /// The instructions before this one, the nearest first, for as long as there is only one way.
    pub(super) fn before(&self, index: usize) -> impl Iterator<Item = usize> {
        let only = |&index: &usize| match self.notes[index].previous[..] {
            [only] => Some(only),
            _ => None,
        };
        std::iter::successors(only(&index), only).take(256)
    }

    /// Where control comes to rest after any plain jumps.
    pub(super) fn past_jumps(&self, mut index: usize) -> usize {
        for _ in 0..8 {
            match (self.at(index).flow_control(), &self.notes[index].next[..]) {
                (FlowControl::UnconditionalBranch, &[next]) => index = next,
                _ => break,
            }
        }
        index
    }

    /// A register that no caller or callee keeps anything in, and that the function has no use for.
    pub(super) fn scratch(&self, is_vector: bool) -> Option<Register> {
        let choices = match is_vector {
            true => [Register::XMM15, Register::XMM14],
            false => [Register::R11, Register::R10],
        };
        choices.into_iter().find(|it| self.unused & bit(*it) != 0)
    }

    /// `code` in the place of the instructions from `first` to `last`.
    pub(super) fn change(
        &self,
        first: usize,
        last: usize,
        code: Vec<Instruction>,
    ) -> Option<Change> {
        let original = self.code.instructions.get(first..=last)?;
        let resume = self.code.following(last)?;
        let is_entered = (first + 1..=last).any(|index| self.notes[index].previous != [index - 1]);
        let is_fit = !is_entered && !original.iter().any(is_call);
        (is_fit && !self.needs_flags(first) && !self.needs_flags(resume)).then(|| Change {
            at: self.address(first),
            is_behind: false,
            original: Some(original.to_vec()),
            code,
            resume: self.address(resume),
        })
    }

    /// Compiled code carries no flags over a jump, a call or a return.
    pub(super) fn needs_flags(&self, index: usize) -> bool {
        let ends = |it: &&Instruction| {
            it.rflags_read() | it.rflags_modified() != 0 || it.flow_control() != FlowControl::Next
        };
        let first = self.code.instructions[index..].iter().find(ends);
        first.is_some_and(|it| it.rflags_read() & !iced_x86::RflagsBits::DF != 0)
    }

    /// Whether it only takes the frame down.
    pub(super) fn is_epilogue(&self, index: usize) -> bool {
        let unwinds = |it: &&Instruction| {
            matches!(it.mnemonic(), Mnemonic::Pop | Mnemonic::Leave)
                || it.op0_kind() == OpKind::Register && it.op0_register() == Register::RSP
        };
        let mut rest = self.code.instructions[index..].iter().skip_while(unwinds);
        rest.next().is_some_and(|it| it.mnemonic() == Mnemonic::Ret)
    }
}

/// Whether a function has no way back to its caller.
pub(super) fn has_no_return(binary: &Binary, id: FunctionId) -> bool {
    let leaves = |it: &Instruction| match it.flow_control() {
        FlowControl::Return | FlowControl::IndirectBranch => true,
        _ => Code::direct_target(it)
            .is_some_and(|to| !is_call(it) && !binary.function(id).contains(to)),
    };
    !binary.code(id).instructions.iter().any(leaves)
}
