//! Copies one function into the cache, instruction by instruction, asking for probes on the way.

use iced_x86::{Code as Opcode, FlowControl, Instruction, Mnemonic, OpKind, Register};
use pathlode_binary::address::FileAddress;
use pathlode_binary::{Branch, Code, FunctionId};
use rustc_hash::FxHashMap;

use super::dispatch::{self, Lookup};
use super::emitter::{Emitter, Label, Target};
use super::link::Linker;
use super::{Arrival, Probes, Site};

const JUMP: Opcode = Opcode::Jmp_rel32_64;
/// So many instructions before a `ret` are searched for a change of its address.
const RETURN_DISTANCE: usize = 8;

pub(super) fn copy(
    linker: &mut Linker,
    probes: &mut impl Probes,
    function: FunctionId,
    code: &Code,
) {
    if code.instructions.is_empty() {
        return;
    }
    let mut decided = FxHashMap::default();
    for branch in code.branches.iter().filter(|_| probes.has_outcomes()) {
        decided.extend(
            branch
                .routes()
                .map(|route| ((route.jump.0, route.taken), (branch, route.outcome))),
        );
    }
    let binary = linker.binary;
    let site = Site {
        binary,
        function,
        code,
        next: binary.function(function).address,
    };
    let copies = code
        .instructions
        .iter()
        .map(|_| linker.out.label())
        .collect();
    let indirect = code.labels.iter().map(|at| (*at, Arrival::Label));
    let indirect = indirect.chain(
        code.landing_pads
            .iter()
            .map(|at| (*at, Arrival::LandingPad)),
    );
    let indirect = indirect.filter(|(at, _)| *at != site.next && code.index_of(*at).is_some());
    let arrivals = indirect
        .map(|(at, how)| (at, (linker.out.label(), how)))
        .collect();
    let (detours, lookups) = Default::default();
    Copier {
        linker,
        probes,
        site,
        copies,
        decided,
        arrivals,
        detours,
        lookups,
    }
    .run();
}

/// The way from a jump to its target, and the outcome that it stands for.
#[derive(Clone, Copy)]
struct Edge<'a> {
    to: FileAddress,
    decides: Option<(&'a Branch, usize)>,
}

struct Copier<'a, 'b, P> {
    linker: &'a mut Linker<'b>,
    probes: &'a mut P,
    /// The function's entry.
    site: Site<'a>,
    /// Where each instruction's copy is.
    copies: Vec<Label>,
    /// The outcome that each way out of each conditional jump decides.
    decided: FxHashMap<(u64, bool), (&'a Branch, usize)>,
    /// Landing pads and labels, each with the place of its probe.
    arrivals: std::collections::BTreeMap<FileAddress, (Label, Arrival<'a>)>,
    /// Edges that are written after the function's body.
    detours: Vec<(Label, Edge<'a>)>,
    lookups: Vec<Lookup>,
}

impl<'a, P: Probes> Copier<'a, '_, P> {
    fn run(mut self) {
        let Site {
            binary,
            function,
            code,
            next: entry,
        } = self.site;
        self.linker
            .text
            .release(binary, binary.function(function), code);
        let start = self.out().here();
        self.linker.add_entry(entry, start);
        self.probe(entry, P::entry);
        if code.instructions[0].ip() != entry.0 {
            self.go_to(entry);
        }
        (0..code.instructions.len()).for_each(|index| self.instruction(index));
        for (label, edge) in std::mem::take(&mut self.detours) {
            self.out().bind(label);
            self.take(edge);
        }
        for (address, (label, how)) in std::mem::take(&mut self.arrivals) {
            self.out().bind(label);
            self.arrive(address, how);
            self.go_to(address);
        }
        self.lookups
            .iter()
            .for_each(|lookup| lookup.write(&mut self.linker.out));
    }

    fn instruction(&mut self, index: usize) {
        let code = self.site.code;
        let instruction = &code.instructions[index];
        let address = FileAddress(instruction.ip());
        self.linker.out.bind(self.copies[index]);
        self.linker.entrances.scan(instruction);
        // A jump through a pointer to the function's entry is a tail call.
        if address != self.site.next {
            let arrival = self.arrivals.get(&address);
            let place = arrival.map_or(self.copies[index], |arrival| arrival.0);
            self.linker.directory.entries.push((address, place));
        }
        self.out().copy_point(address);
        self.probe(address, |probes, out, site| {
            probes.before(out, site, instruction)
        });
        match (instruction.flow_control(), Code::direct_target(instruction)) {
            _ if instruction.is_call_near() || instruction.is_call_near_indirect() => {
                self.call(index)
            }
            (FlowControl::UnconditionalBranch, Some(target)) => self.go_to(target),
            (FlowControl::ConditionalBranch, Some(target)) => self.conditional(instruction, target),
            (FlowControl::IndirectBranch | FlowControl::Return, _) => {
                self.dispatch(instruction);
                self.probe(address, P::exit);
                if self.may_return_anywhere(index) {
                    self.look_up(instruction, self.lookups.len());
                }
                self.verbatim(instruction);
            }
            (_, target) => {
                self.verbatim(instruction);
                // Only `xbegin` is left to have a target.
                if let Some(target) = target {
                    let field = self.out().offset() - 4;
                    self.out().refer(field, Target::Moved(target));
                } else if instruction.flow_control() == FlowControl::Next {
                    let next = FileAddress(instruction.next_ip());
                    let site = Site { next, ..self.site };
                    self.probes.after(&mut self.linker.out, site, instruction);
                }
            }
        }
        if Code::falls_through(instruction) && code.following(index) != Some(index + 1) {
            self.go_to(FileAddress(instruction.next_ip()));
        }
    }

    fn call(&mut self, index: usize) {
        let code = self.site.code;
        let call = &code.instructions[index];
        self.dispatch(call);
        self.linker.add_call(call);
        let back = FileAddress(call.next_ip());
        if code.following(index).is_some() && !self.arrivals.contains_key(&back) {
            self.arrive(back, Arrival::Return(call));
        }
    }

    fn conditional(&mut self, jump: &Instruction, target: FileAddress) {
        let edge = |to, taken| Edge {
            to,
            decides: self.decided.get(&(jump.ip(), taken)).copied(),
        };
        let (taken, not_taken) = (edge(target, true), edge(FileAddress(jump.next_ip()), false));
        let near = jump.code().as_near_branch();
        let copy = self.copy_of(target);
        if let Some(copy) = copy.filter(|_| near.is_jcc_near() && taken.decides.is_none()) {
            self.out().jump(near, copy);
        } else if near.is_jcc_near() && target.0 > jump.ip() {
            let detour = self.out().label();
            self.out().jump(near, detour);
            self.detours.push((detour, taken));
        } else {
            // A backward jump is mostly taken, so its probe goes in line.
            let past = self.out().label();
            if near.is_jcc_near() {
                self.out().jump(near.negate_condition_code(), past);
            } else {
                // `loop` and `jrcxz` have neither a long form nor a negation.
                let inline = self.out().label();
                self.out().jump(jump.code(), inline);
                self.out().point(not_taken.to);
                self.out().jump(JUMP, past);
                self.out().bind(inline);
            }
            self.take(taken);
            self.out().bind(past);
        }
        self.decide(not_taken);
    }

    /// Sends an indirect jump or call on to the copy of its target. What follows runs if the
    /// target is the entry of a function, or has not moved.
    fn dispatch(&mut self, jump: &Instruction) {
        let is_fixed = jump.is_ip_rel_memory_operand()
            && self.linker.relro.contains(&jump.ip_rel_memory_address());
        if is_fixed || !(jump.is_jmp_near_indirect() || jump.is_call_near_indirect()) {
            return;
        }
        let first = self.lookups.len();
        let branches = &self.site.code.branches;
        let index = branches.binary_search_by_key(&jump.ip(), |branch| branch.address.0);
        let table = index.ok().map(|index| &branches[index]);
        if let Some(branch) = table.filter(|_| self.probes.has_outcomes()) {
            let mut entries = Vec::new();
            for (outcome, &to) in branch.targets.iter().enumerate() {
                let detour = self.out().label();
                self.detours.push((
                    detour,
                    Edge {
                        to,
                        decides: Some((branch, outcome)),
                    },
                ));
                entries.push((to, detour));
            }
            self.add_lookups(&entries);
        }
        self.look_up(jump, first);
    }

    /// Tries the lookups from number `first` on, and then the directory.
    fn look_up(&mut self, jump: &Instruction, first: usize) {
        let Linker { out, directory, .. } = self.linker;
        dispatch::write(
            out,
            self.probes.scratch(),
            jump,
            &self.lookups[first..],
            directory,
        );
    }

    /// Whether a `ret` may take an address that no call pushed: one that was just put on the stack,
    /// or, after the flags were restored, that of an interrupted instruction, as in Go's scheduler.
    fn may_return_anywhere(&self, index: usize) -> bool {
        let instructions = &self.site.code.instructions;
        let before = instructions[..index].iter().rev().take(RETURN_DISTANCE);
        let mut before = before.take_while(|i| i.flow_control() == FlowControl::Next);
        let writes_top = |i: &Instruction| {
            i.op0_kind() == OpKind::Memory
                && (i.memory_base(), i.memory_displacement64()) == (Register::RSP, 0)
        };
        let last = before.clone().find(|i| {
            i.is_stack_instruction() || i.op0_register() == Register::RSP || writes_top(i)
        });
        instructions[index].code() == Opcode::Retnq
            && (last.is_some_and(|i| i.mnemonic() == Mnemonic::Push || writes_top(i))
                || before.any(|i| i.mnemonic() == Mnemonic::Popfq))
    }

    /// One lookup for each part, since a cold part may be far from the body.
    fn add_lookups(&mut self, entries: &[(FileAddress, Label)]) {
        for part in &self.site.binary.function(self.site.function).parts {
            let within = entries
                .iter()
                .filter(|(at, _)| part.contains(at))
                .copied()
                .collect();
            self.lookups
                .extend(Lookup::new(&mut self.linker.out, within));
        }
    }

    fn take(&mut self, edge: Edge) {
        self.decide(edge);
        self.go_to(edge.to);
    }

    fn decide(&mut self, edge: Edge) {
        if let Some((branch, outcome)) = edge.decides {
            self.probe(edge.to, |probes, out, site| {
                probes.outcome(out, site, branch, outcome)
            });
        }
    }

    fn arrive(&mut self, address: FileAddress, how: Arrival) {
        let label = self.out().here();
        self.linker.add_arrival(address, label);
        self.probe(address, |probes, out, site| probes.arrival(out, site, how));
    }

    fn go_to(&mut self, address: FileAddress) {
        self.out().point(address);
        if let Some(copy) = self.copy_of(address) {
            return self.out().jump(JUMP, copy);
        }
        let binary = self.site.binary;
        // A jump into the middle of a function carries the present call on.
        if binary
            .function_at(address)
            .is_none_or(|id| binary.function(id).address == address)
        {
            self.probe(address, P::exit);
        }
        self.out().jump_to(JUMP, Target::Moved(address));
    }

    fn verbatim(&mut self, instruction: &Instruction) {
        let bytes = self.site.binary.bytes_at(FileAddress(instruction.ip()));
        self.out().copy(instruction, &bytes[..instruction.len()]);
    }

    fn probe(&mut self, next: FileAddress, add: impl FnOnce(&mut P, &mut Emitter, Site)) {
        self.out().point(next);
        add(
            self.probes,
            &mut self.linker.out,
            Site { next, ..self.site },
        );
        self.out().point(next);
    }

    fn copy_of(&self, address: FileAddress) -> Option<Label> {
        self.site
            .code
            .index_of(address)
            .map(|index| self.copies[index])
    }

    fn out(&mut self) -> &mut Emitter {
        &mut self.linker.out
    }
}
