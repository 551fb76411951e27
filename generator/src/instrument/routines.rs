//! The machine code that all probes share. Each routine may change `rax` and the flags, and
//! nothing else.

use iced_x86::code_asm::*;
use iced_x86::{Code, IcedError, Instruction, MemoryOperand, Register};
use pathlode_tracer::rewrite::{Emitter, Label};

use super::layout::*;

type Assembled = Result<(), IcedError>;

/// How the two operands of a comparison are ordered.
#[derive(Clone, Copy)]
pub(super) enum Order {
    Unsigned,
    Signed,
    Float,
    Double,
}

/// How far the operands of a call may be read.
#[derive(Clone, Copy)]
pub(super) enum Extent {
    Length,
    Nul,
    NulOrLength,
}

/// Where the routines are.
pub(super) struct Routines {
    pub new_count: Label,
    pub cut_off: Label,
    numbers: [Label; 4],
    calls: [Label; 3],
}

impl Routines {
    /// `begin_run` comes first, so that it is at the start of the cache.
    pub(super) fn write(out: &mut Emitter, layout: Layout) -> Result<Self, IcedError> {
        let mut add = |write: &dyn Fn(&mut CodeAssembler) -> Assembled| {
            let mut code = CodeAssembler::new(64)?;
            write(&mut code)?;
            let label = out.here();
            out.bytes(&code.assemble(0)?);
            Ok::<_, IcedError>(label)
        };
        add(&|a| begin_run(a, layout))?;
        Ok(Self {
            new_count: add(&|a| new_count(a, layout))?,
            cut_off: add(&cut_off)?,
            numbers: [
                add(&|a| log_numbers(a, layout, Order::Unsigned))?,
                add(&|a| log_numbers(a, layout, Order::Signed))?,
                add(&|a| log_numbers(a, layout, Order::Float))?,
                add(&|a| log_numbers(a, layout, Order::Double))?,
            ],
            calls: [
                add(&|a| log_call(a, layout, Extent::Length))?,
                add(&|a| log_call(a, layout, Extent::Nul))?,
                add(&|a| log_call(a, layout, Extent::NulOrLength))?,
            ],
        })
    }

    pub(super) fn numbers(&self, order: Order) -> Label {
        self.numbers[order as usize]
    }

    pub(super) fn call(&self, extent: Extent) -> Label {
        self.calls[extent as usize]
    }
}

/// The 32-bit field at an absolute address.
pub(super) fn field(address: u32) -> AsmMemoryOperand {
    dword_ptr(address)
}

/// The slot of the site in `rax`.
fn slot(layout: Layout) -> AsmMemoryOperand {
    dword_ptr(rax * 4 + layout.slots)
}

/// A C function `int (void)`: starts a run and returns 1, or returns 0 if the log has no room.
fn begin_run(a: &mut CodeAssembler, layout: Layout) -> Assembled {
    let mut full = a.create_label();
    a.xor(eax, eax)?;
    a.mov(ecx, field(CURSOR))?;
    a.cmp(ecx, layout.log + BATCH_BYTES)?;
    a.jae(full)?;
    a.mov(qword_ptr(rcx), rax)?;
    a.mov(field(RUN_START), ecx)?;
    a.inc(field(RUN_NUMBER))?;
    a.lea(edx, ptr(rcx + COUNT_RECORD))?;
    a.mov(field(CURSOR), edx)?;
    a.lea(edx, ptr(rcx + RUN_BYTES))?;
    a.mov(field(LIMIT), edx)?;
    a.or(ecx, field(ORDERED))?;
    a.mov(field(FLOOR), ecx)?;
    a.inc(eax)?;
    a.set_label(&mut full)?;
    a.ret()
}

/// Appends a record for the site in `eax`, and leaves its address in `rcx`.
fn append(a: &mut CodeAssembler, layout: Layout, size: u32) -> Assembled {
    a.mov(ecx, size)?;
    a.lock().xadd(field(CURSOR), ecx)?;
    a.mov(dword_ptr(rcx), eax)?;
    a.mov(slot(layout), ecx)
}

/// Takes a site in `eax`, and returns its new record in `rax`.
fn new_count(a: &mut CodeAssembler, layout: Layout) -> Assembled {
    let mut done = a.create_label();
    a.push(rcx)?;
    append(a, layout, COUNT_RECORD)?;
    a.mov(eax, field(COUNT_START))?;
    a.mov(dword_ptr(rcx + 4), eax)?;
    a.cmp(ecx, field(LIMIT))?;
    a.jb(done)?;
    a.mov(eax, field(RUN_START))?;
    a.mov(field(FLOOR), eax)?;
    a.set_label(&mut done)?;
    a.mov(eax, ecx)?;
    a.pop(rcx)?;
    a.ret()
}

/// Marks the run as endless, and ends it by SIGILL.
fn cut_off(a: &mut CodeAssembler) -> Assembled {
    a.mov(eax, field(RUN_START))?;
    a.mov(dword_ptr(rax + 4), ENDLESS)?;
    a.ud2()
}

/// Takes the place of a function by which a sanitizer reports: marks the run, and ends the process
/// with no signal that it could catch. It has 16 bytes, to which compilers align functions.
pub(crate) fn report_trap() -> Result<Vec<u8>, IcedError> {
    let mut a = CodeAssembler::new(64)?;
    let start = MemoryOperand::with_displ(RUN_START.into(), 4);
    a.add_instruction(Instruction::with2(
        Code::Mov_EAX_moffs32,
        Register::EAX,
        start,
    )?)?;
    a.mov(byte_ptr(rax + 4), REPORTED)?;
    a.xor(eax, eax)?;
    a.mov(al, libc::SYS_exit_group as u32)?;
    a.syscall()?;
    a.assemble(0)
}

/// Leaves in `rcx` a new record for the site in `eax`, unless that has had as many as the field
/// `most` allows: then it goes to `enough`, with the site's last record in `rcx`. Changes `rsi`.
fn next_record(
    a: &mut CodeAssembler,
    layout: Layout,
    size: u32,
    most: u32,
    enough: CodeLabel,
) -> Assembled {
    let mut room = a.create_label();
    a.xor(esi, esi)?;
    a.mov(ecx, slot(layout))?;
    a.cmp(ecx, field(RUN_START))?;
    a.jb(room)?;
    a.mov(esi, field(CURSOR))?;
    a.cmp(esi, field(LIMIT))?;
    a.jae(enough)?;
    a.mov(esi, dword_ptr(rcx + 4))?;
    a.cmp(esi, field(most))?;
    a.jae(enough)?;
    a.set_label(&mut room)?;
    append(a, layout, size)?;
    a.inc(esi)?;
    a.mov(dword_ptr(rcx + 4), esi)
}

/// Takes a site in `eax`, and the left and right operand pushed in that order, which it pops. A
/// site that has had its records keeps the closest operands in the last of them.
fn log_numbers(a: &mut CodeAssembler, layout: Layout, order: Order) -> Assembled {
    let [mut positive, mut enough, mut store, mut done] = [(); 4].map(|()| a.create_label());
    let (left, right) = (qword_ptr(rsp + 40), qword_ptr(rsp + 32));
    a.push(rcx)?;
    a.push(rdx)?;
    a.push(rsi)?;
    a.mov(rdx, left)?;
    a.mov(rcx, right)?;
    if let Order::Float | Order::Double = order {
        // Turning the magnitude of a negative number over makes the bits sort as integers.
        for operand in [rdx, rcx] {
            a.mov(rsi, operand)?;
            a.sar(rsi, 63)?;
            a.shr(rsi, if matches!(order, Order::Float) { 33 } else { 1 })?;
            a.xor(operand, rsi)?;
        }
    }
    a.sub(rdx, rcx)?;
    match order {
        Order::Unsigned => a.jae(positive)?,
        _ => a.jge(positive)?,
    }
    a.neg(rdx)?;
    a.set_label(&mut positive)?;
    next_record(a, layout, NUMBER_RECORD, NUMBER_RECORDS, enough)?;
    a.set_label(&mut store)?;
    a.mov(qword_ptr(rcx + 8), rdx)?;
    a.mov(rdx, left)?;
    a.mov(qword_ptr(rcx + 16), rdx)?;
    a.mov(rdx, right)?;
    a.mov(qword_ptr(rcx + 24), rdx)?;
    a.mov(qword_ptr(rcx + 32), rsp)?;
    a.set_label(&mut done)?;
    a.pop(rsi)?;
    a.pop(rdx)?;
    a.pop(rcx)?;
    a.ret_1(16)?;
    a.set_label(&mut enough)?;
    a.cmp(rdx, qword_ptr(rcx + 8))?;
    a.jb(store)?;
    a.jmp(done)
}

/// Takes a site in `eax`, and the arguments of the call in their registers.
fn log_call(a: &mut CodeAssembler, layout: Layout, extent: Extent) -> Assembled {
    let mut done = a.create_label();
    let saved = [rcx, rdx, rsi, rdi, r8];
    saved.iter().try_for_each(|&register| a.push(register))?;
    next_record(a, layout, CALL_RECORD, CALL_RECORDS, done)?;
    a.mov(qword_ptr(rcx + 8), 0)?;
    a.mov(eax, CALL_BYTES)?;
    a.cmp(rdx, rax)?;
    match extent {
        Extent::Nul => a.mov(rdx, rax)?,
        _ => a.cmova(rdx, rax)?,
    }
    copy_operand(a, extent, 0)?;
    a.mov(rdi, qword_ptr(rsp + 16))?;
    copy_operand(a, extent, 1)?;
    a.set_label(&mut done)?;
    saved
        .iter()
        .rev()
        .try_for_each(|&register| a.pop(register))?;
    a.ret()
}

/// Copies up to `rdx` bytes from `rdi` to one side of the record in `rcx`.
fn copy_operand(a: &mut CodeAssembler, extent: Extent, side: u32) -> Assembled {
    let [mut next, mut end] = [(); 2].map(|()| a.create_label());
    a.xor(r8d, r8d)?;
    a.set_label(&mut next)?;
    a.cmp(r8, rdx)?;
    a.jae(end)?;
    a.movzx(eax, byte_ptr(rdi + r8))?;
    if !matches!(extent, Extent::Length) {
        a.test(eax, eax)?;
        a.jz(end)?;
    }
    a.mov(byte_ptr(rcx + r8 + (16 + side * CALL_BYTES)), al)?;
    a.inc(r8)?;
    if let Extent::NulOrLength = extent {
        // `strncmp` may be given less than the length and no NUL, if a difference comes first.
        a.lea(eax, ptr(rdi + r8))?;
        a.test(eax, 0xfff)?;
        a.jz(end)?;
    }
    a.jmp(next)?;
    a.set_label(&mut end)?;
    a.mov(dword_ptr(rcx + (8 + 4 * side)), r8d)
}
