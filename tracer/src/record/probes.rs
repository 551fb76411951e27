//! The recorder's probes: event records for calls, and counters for outcomes and lines.
//!
//! They use no stack and change no live flag, and follow the rules in `rewrite::settle`.

use iced_x86::code_asm::*;
use iced_x86::{Code as Opcode, ConditionCode, Instruction, Register};
use pathlode_binary::address::FileAddress;
use pathlode_binary::outline::ForkKind;
use pathlode_binary::{Branch, Code};

use super::counters::{Counted, Counters};
use super::slot::{BELL_ADDRESS, COUNTERS, CURSOR, OWN_ADDRESS};
use crate::failure::Hook;
use crate::rewrite::{
    Arrival, Emitter, Label, Probes, RETURN_SLOT, Scratch, Site, flags_are_live, spill_slot,
};

/// Functions that may return to a frame which is not the innermost one that the recorder knows of.
const RETURNS_ELSEWHERE: [&str; 6] = [
    "setjmp",
    "_setjmp",
    "sigsetjmp",
    "__sigsetjmp",
    "getcontext",
    "swapcontext",
];

/// What a probe writes to the ring. With `--time`, a word with the time stamp counter follows.
#[derive(Clone, Copy)]
pub(super) struct Record {
    /// Its low half.
    pub stack_pointer: u32,
    /// The encoded [`Kind`].
    pub word: u32,
}

#[derive(Clone, Copy)]
pub(super) enum Kind {
    Exit,
    Enter(u32),
    /// The function runs again after an exception, a `longjmp` or a switch of stacks.
    Resume(u32),
}

impl Kind {
    /// How much the stored word grows from one function to the next.
    pub(super) const STEP: u32 = 2;

    fn encode(self) -> u32 {
        match self {
            Self::Exit => 0,
            Self::Enter(function) => (function + 1) * Self::STEP,
            Self::Resume(function) => (function + 1) * Self::STEP + 1,
        }
    }
}

impl Record {
    #[inline(always)]
    pub(super) fn decode(raw: u64) -> Self {
        Self {
            stack_pointer: raw as u32,
            word: (raw >> 32) as u32,
        }
    }

    #[inline(always)]
    pub(super) fn kind(self) -> Kind {
        let function = (self.word / Kind::STEP).wrapping_sub(1);
        match self.word {
            0 => Kind::Exit,
            word if word.is_multiple_of(Kind::STEP) => Kind::Enter(function),
            _ => Kind::Resume(function),
        }
    }
}

pub(super) struct RecorderProbes {
    times: bool,
    pub counters: Option<Counters>,
    /// Fields of the cache that hold a function's number, or a counter's offset, within this binary.
    pub function_fields: Vec<u32>,
    pub counter_fields: Vec<u32>,
    next_segment: Option<Label>,
    hooks: Vec<FileAddress>,
}

impl RecorderProbes {
    pub(super) fn new(
        times: bool,
        counters: Option<Counters>,
        hooks: &[(FileAddress, Hook)],
    ) -> Self {
        Self {
            times,
            counters,
            function_fields: Vec::new(),
            counter_fields: Vec::new(),
            next_segment: None,
            hooks: hooks.iter().map(|(address, _)| *address).collect(),
        }
    }

    fn record(&mut self, out: &mut Emitter, kind: Kind) {
        let (at_gate, check) = (out.label(), out.label());
        spill(out, &[rcx]);
        out.jump(Opcode::Jmp_rel8_64, check);
        out.bind(at_gate);
        out.load_address(rcx.into(), check);
        out.jump(
            Opcode::Jmp_rel32_64,
            self.next_segment.expect("`shared` is the first hook"),
        );
        out.bind(check);
        out.assemble(|a| a.movzx(ecx, word_ptr(CURSOR).gs()));
        out.jump(Opcode::Jrcxz_rel8_64, at_gate);

        let for_clock: &[_] = if self.times { &[rax, rdx] } else { &[] };
        spill(out, for_clock);
        out.assemble(|a| {
            a.mov(ecx, dword_ptr(CURSOR).gs())?;
            a.mov(dword_ptr(rcx).gs(), esp)?;
            a.mov(dword_ptr(rcx + 4).gs(), kind.encode())
        });
        if !matches!(kind, Kind::Exit) {
            self.function_fields.push(out.offset() - 4);
        }
        out.assemble(|a| {
            if self.times {
                a.rdtsc()?;
                a.mov(dword_ptr(rcx + 8).gs(), eax)?;
                a.mov(dword_ptr(rcx + 12).gs(), edx)?;
            }
            a.lea(ecx, rcx + if self.times { 16 } else { 8 })?;
            a.mov(dword_ptr(CURSOR).gs(), ecx)
        });
        restore(out, for_clock);
        restore(out, &[rcx]);
    }

    fn count(&mut self, out: &mut Emitter, site: Site, what: Counted) {
        let Some(number) = self
            .counters
            .as_mut()
            .and_then(|counters| counters.add(site, what))
        else {
            return;
        };
        let counter = qword_ptr(COUNTERS + 8 * number).gs();
        let mut with_counter =
            |out: &mut Emitter, write: &dyn Fn(&mut CodeAssembler) -> Result<(), IcedError>| {
                out.assemble(write);
                self.counter_fields.push(out.offset() - 4);
            };
        if flags_are_live(site.code, site.next) {
            spill(out, &[rcx]);
            with_counter(out, &|a| a.mov(rcx, counter));
            out.assemble(|a| a.lea(rcx, rcx + 1));
            with_counter(out, &|a| a.mov(counter, rcx));
            restore(out, &[rcx]);
        } else {
            with_counter(out, &|a| a.inc(counter));
        }
    }
}

impl Probes for RecorderProbes {
    fn scratch(&self) -> Scratch {
        Scratch::Segment
    }

    fn has_outcomes(&self) -> bool {
        self.counters.is_some()
    }

    /// Takes a probe through the gate at its cursor, wakes the recorder, and waits for it if the
    /// ring is full. A futex needs no signal, which the program might block or handle.
    fn shared(&mut self, out: &mut Emitter) {
        let borrowed = [rax, rdx, rsi, rdi, r10, r11];
        let [ring, rung, wait] = [(); 3].map(|()| out.label());
        self.next_segment = Some(out.here());
        out.assemble(|a| a.mov(qword_ptr(RETURN_SLOT).gs(), rcx));
        spill(out, &borrowed);

        let again = out.here();
        out.assemble(|a| {
            a.mov(ecx, dword_ptr(CURSOR).gs())?;
            a.mov(ecx, dword_ptr(rcx).gs())
        });
        out.jump(Opcode::Jrcxz_rel8_64, ring);
        out.assemble(|a| a.mov(dword_ptr(CURSOR).gs(), ecx));

        out.bind(ring);
        out.assemble(|a| {
            a.mov(rdi, qword_ptr(BELL_ADDRESS).gs())?;
            a.mov(ecx, dword_ptr(rdi))
        });
        out.jump(Opcode::Jrcxz_rel8_64, rung);
        out.assemble(|a| a.mov(dword_ptr(rdi), 0));
        futex(out, libc::FUTEX_WAKE, 1);

        out.bind(rung);
        out.assemble(|a| a.movzx(ecx, word_ptr(CURSOR).gs()));
        out.jump(Opcode::Jrcxz_rel8_64, wait);
        restore(out, &borrowed);
        out.assemble(|a| a.jmp(qword_ptr(RETURN_SLOT).gs()));

        out.bind(wait);
        out.assemble(|a| {
            a.mov(rdi, qword_ptr(OWN_ADDRESS).gs())?;
            a.mov(ecx, dword_ptr(CURSOR).gs())?;
            a.lea(rdi, rdi + rcx)
        });
        futex(out, libc::FUTEX_WAIT, 0);
        out.jump(Opcode::Jmp_rel32_64, again);
    }

    fn entry(&mut self, out: &mut Emitter, site: Site) {
        if self.hooks.binary_search(&site.next).is_ok() {
            // A breakpoint here needs no stepping over, during which another thread could pass it.
            out.assemble(|a| a.nop());
            out.divide();
        }
        self.record(out, Kind::Enter(site.function.0));
        out.divide();
        self.count(out, site, Counted::Entry);
    }

    fn exit(&mut self, out: &mut Emitter, _: Site) {
        self.record(out, Kind::Exit);
    }

    /// Counts the truth of a value that decides a condition without a jump.
    fn before(&mut self, out: &mut Emitter, site: Site, instruction: &Instruction) {
        let counters = self.counters.as_mut();
        let Some((kind, first)) = counters.and_then(|counters| counters.add_value(site.next))
        else {
            return;
        };
        spill(out, &[rcx, rax]);
        if kind == ForkKind::Operand {
            // Masking the lowest bit would set flags. So it becomes a sign, which is negated.
            let value = instruction.op1_register();
            out.instruction(Instruction::with2(
                Opcode::Movzx_r32_rm8,
                Register::ECX,
                value,
            ));
            out.assemble(|a| {
                a.lea(ecx, rcx * 8)?;
                a.lea(ecx, rcx * 8)?;
                a.lea(ecx, rcx * 2)?;
                a.movsx(ecx, cl)?;
                a.movsx(ecx, ch)?;
                a.not(ecx)?;
                a.lea(ecx, rcx + 1)
            });
        } else {
            out.assemble(|a| a.mov(ecx, 0));
            out.instruction(Instruction::with1(set_opcode(instruction), Register::CL));
        }
        let counter = qword_ptr(rcx * 8 + (COUNTERS + 8 * first)).gs();
        out.assemble(|a| a.mov(rax, counter));
        self.counter_fields.push(out.offset() - 4);
        out.assemble(|a| {
            a.lea(rax, rax + 1)?;
            a.mov(counter, rax)
        });
        self.counter_fields.push(out.offset() - 4);
        restore(out, &[rcx, rax]);
    }

    fn outcome(&mut self, out: &mut Emitter, site: Site, branch: &Branch, outcome: usize) {
        self.count(out, site, Counted::Outcome(branch.address, outcome));
    }

    fn arrival(&mut self, out: &mut Emitter, site: Site, arrival: Arrival) {
        let call = match arrival {
            Arrival::Return(call) => Some(call),
            Arrival::LandingPad | Arrival::Label => None,
        };
        if call.is_none_or(|call| returns_elsewhere(site, call)) {
            self.record(out, Kind::Resume(site.function.0));
            out.divide();
        }
        self.count(
            out,
            site,
            Counted::Arrival(call.map(|call| FileAddress(call.ip()))),
        );
    }
}

/// The `setcc` that has the condition of `instruction`.
fn set_opcode(instruction: &Instruction) -> Opcode {
    use ConditionCode as C;
    match instruction.condition_code() {
        C::o => Opcode::Seto_rm8,
        C::no => Opcode::Setno_rm8,
        C::b => Opcode::Setb_rm8,
        C::ae => Opcode::Setae_rm8,
        C::e => Opcode::Sete_rm8,
        C::ne | C::None => Opcode::Setne_rm8,
        C::be => Opcode::Setbe_rm8,
        C::a => Opcode::Seta_rm8,
        C::s => Opcode::Sets_rm8,
        C::ns => Opcode::Setns_rm8,
        C::p => Opcode::Setp_rm8,
        C::np => Opcode::Setnp_rm8,
        C::l => Opcode::Setl_rm8,
        C::ge => Opcode::Setge_rm8,
        C::le => Opcode::Setle_rm8,
        C::g => Opcode::Setg_rm8,
    }
}

fn returns_elsewhere(site: Site, call: &Instruction) -> bool {
    let slot = call
        .is_ip_rel_memory_operand()
        .then(|| FileAddress(call.ip_rel_memory_address()));
    let outside = Code::direct_target(call)
        .or(slot)
        .filter(|at| site.binary.function_at(*at).is_none());
    outside
        .and_then(|at| site.binary.import_at(at))
        .is_some_and(|name| RETURNS_ELSEWHERE.contains(&name))
}

/// `futex(rdi, operation, value, NULL)`
fn futex(out: &mut Emitter, operation: i32, value: u32) {
    out.assemble(|a| {
        a.mov(esi, operation)?;
        a.mov(edx, value)?;
        a.mov(r10d, 0)?;
        a.mov(eax, libc::SYS_futex as u32)?;
        a.syscall()
    });
}

fn spill(out: &mut Emitter, registers: &[AsmRegister64]) {
    out.assemble(|a| {
        registers
            .iter()
            .try_for_each(|&r| a.mov(qword_ptr(spill_slot(r.into())).gs(), r))
    });
}

fn restore(out: &mut Emitter, registers: &[AsmRegister64]) {
    out.assemble(|a| {
        registers
            .iter()
            .try_for_each(|&r| a.mov(r, qword_ptr(spill_slot(r.into())).gs()))
    });
}
