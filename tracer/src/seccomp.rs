//! Compiles rules about system calls into a seccomp filter.
//!
//! Most calls get one answer whatever their arguments. The kernel notices that, and lets the
//! allowed ones pass without running the filter.

use std::collections::BTreeMap;
use std::mem::offset_of;

use libc::{
    BPF_ABS, BPF_ALU, BPF_AND, BPF_JEQ, BPF_JGT, BPF_JMP, BPF_LD, BPF_RET, BPF_W, c_int, c_long,
    seccomp_data, sock_filter,
};

const AUDIT_ARCH_X86_64: u32 = 0xc000_003e;

/// What happens to a system call.
#[derive(Clone, Copy, PartialEq)]
pub enum Action {
    Allow,
    /// Fails with this error number.
    Refuse(c_int),
    /// Does nothing and returns 0.
    Pretend,
    /// Waits for the supervisor's decision.
    Refer,
    /// Stops for the tracer.
    Trace,
    /// Raises SIGSYS in the caller.
    Trap,
}

/// An action, and the test of 32 bits of a call under which it applies.
#[derive(Clone, PartialEq)]
pub struct Case {
    /// In `seccomp_data`.
    offset: usize,
    mask: u32,
    value: u32,
    action: Action,
}

impl Case {
    /// The low 32 bits of an argument, under `mask`, equal `value`.
    pub fn argument(index: usize, mask: c_int, value: c_int, action: Action) -> Self {
        Self {
            offset: offset_of!(seccomp_data, args) + index * size_of::<u64>(),
            mask: mask as u32,
            value: value as u32,
            action,
        }
    }

    /// The call is made from the aligned 4 GiB that hold `address`.
    pub fn caller_near(address: u64, action: Action) -> Self {
        Self {
            offset: offset_of!(seccomp_data, instruction_pointer) + size_of::<u32>(),
            mask: !0,
            value: (address >> 32) as u32,
            action,
        }
    }
}

/// The first case that matches decides.
#[derive(Clone, PartialEq)]
pub struct Rule {
    pub cases: Vec<Case>,
    pub otherwise: Action,
}

impl From<Action> for Rule {
    fn from(otherwise: Action) -> Self {
        let cases = Vec::new();
        Self { cases, otherwise }
    }
}

/// `unknown` applies to calls without a rule, and its last action to those of the 32-bit interface.
pub fn compile(rules: &BTreeMap<c_long, Rule>, unknown: impl Into<Rule>) -> Vec<sock_filter> {
    let unknown = unknown.into();
    let rule_of = |number| rules.get(&number).unwrap_or(&unknown);
    let mut filter = vec![
        load(offset_of!(seccomp_data, arch)),
        jump(BPF_JEQ, AUDIT_ARCH_X86_64, 1, 0),
        decide(unknown.otherwise),
        load(offset_of!(seccomp_data, nr)),
    ];
    let highest = rules.keys().copied().max().unwrap_or(0);
    let ends_of_runs = (0..=highest).filter(|&number| rule_of(number) != rule_of(number + 1));
    for last in ends_of_runs {
        let body = compile_rule(rule_of(last));
        filter.push(jump(BPF_JGT, last as u32, body.len() as u8, 0));
        filter.extend(body);
    }
    filter.extend(compile_rule(&unknown));
    filter
}

/// An instruction as it lies in memory, for a filter that another process installs.
pub fn to_word(sock_filter { code, jt, jf, k }: sock_filter) -> u64 {
    u64::from(code) | u64::from(jt) << 16 | u64::from(jf) << 24 | u64::from(k) << 32
}

pub(crate) fn allow_all() -> [sock_filter; 1] {
    [decide(Action::Allow)]
}

fn compile_rule(rule: &Rule) -> Vec<sock_filter> {
    let cases = rule.cases.iter().flat_map(|case| {
        [
            load(case.offset),
            statement(BPF_ALU | BPF_AND, case.mask),
            jump(BPF_JEQ, case.value, 0, 1),
            decide(case.action),
        ]
    });
    cases.chain([decide(rule.otherwise)]).collect()
}

fn decide(action: Action) -> sock_filter {
    let verdict = match action {
        Action::Allow => libc::SECCOMP_RET_ALLOW,
        Action::Refuse(errno) => libc::SECCOMP_RET_ERRNO | errno as u32,
        Action::Pretend => libc::SECCOMP_RET_ERRNO,
        Action::Refer => libc::SECCOMP_RET_USER_NOTIF,
        Action::Trace => libc::SECCOMP_RET_TRACE,
        Action::Trap => libc::SECCOMP_RET_TRAP,
    };
    statement(BPF_RET, verdict)
}

fn load(offset: usize) -> sock_filter {
    statement(BPF_LD | BPF_W | BPF_ABS, offset as u32)
}

fn jump(test: u32, value: u32, skip_if_true: u8, skip_if_false: u8) -> sock_filter {
    sock_filter {
        jt: skip_if_true,
        jf: skip_if_false,
        ..statement(BPF_JMP | test, value)
    }
}

fn statement(code: u32, operand: u32) -> sock_filter {
    sock_filter {
        code: code as u16,
        jt: 0,
        jf: 0,
        k: operand,
    }
}
