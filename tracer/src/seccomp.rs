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
pub(crate) enum Action {
    Allow,
    /// Fails with this error number.
    Refuse(c_int),
    /// Does nothing and returns 0.
    Pretend,
    /// Waits for the supervisor's decision.
    Refer,
    /// Stops for the tracer.
    Trace,
}

/// `action` applies if the low 32 bits of an argument, under `mask`, equal `value`.
#[derive(Clone, PartialEq)]
pub(crate) struct Case {
    pub argument: usize,
    pub mask: u32,
    pub value: u32,
    pub action: Action,
}

/// The first case that matches decides.
#[derive(Clone, PartialEq)]
pub(crate) struct Rule {
    pub cases: Vec<Case>,
    pub otherwise: Action,
}

impl From<Action> for Rule {
    fn from(otherwise: Action) -> Self {
        let cases = Vec::new();
        Self { cases, otherwise }
    }
}

/// `unknown` applies to calls without a rule, and to those of the 32-bit interfaces.
pub(crate) fn compile(rules: &BTreeMap<c_long, Rule>, unknown: Action) -> Vec<sock_filter> {
    let unknown = Rule::from(unknown);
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
    filter.push(decide(unknown.otherwise));
    filter
}

pub(crate) fn allow_all() -> [sock_filter; 1] {
    [decide(Action::Allow)]
}

fn compile_rule(rule: &Rule) -> Vec<sock_filter> {
    let cases = rule.cases.iter().flat_map(|case| {
        [
            load(offset_of!(seccomp_data, args) + case.argument * size_of::<u64>()),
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
