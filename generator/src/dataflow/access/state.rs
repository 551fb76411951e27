//! What the scan knows at one point of a function: each register's value, and which reads it came from.

use std::collections::BTreeMap;

use iced_x86::Register;
use pathlode_binary::abi::ARGUMENTS;

use super::ReadId;
use super::value::{Base, Value};

/// Stands for the flags among the registers.
pub(super) const FLAGS: Register = Register::None;

/// The reads from which a value was computed.
pub(super) type Sources = Vec<ReadId>;

/// A place in the frame that is no variable's, where the compiler parks a value.
pub(super) type Spill = (bool, i64);

#[derive(Clone, Debug, Default)]
pub(super) struct State {
    values: BTreeMap<Register, Value>,
    sources: BTreeMap<Register, Sources>,
    pub spills: BTreeMap<Spill, (Value, Sources)>,
}

/// The register that holds `register`. The x87 stack counts as one.
fn holder(register: Register) -> Register {
    if register.is_st() {
        Register::ST0
    } else {
        register.full_register()
    }
}

impl State {
    pub(super) fn on_entry() -> Self {
        let mut state = Self::default();
        state.set(Register::RSP, Some(Value::at(Base::Stack, -8)));
        for (index, register) in ARGUMENTS.into_iter().enumerate() {
            state.set(register, Some(Value::at(Base::Argument(index), 0)));
        }
        state
    }

    pub(super) fn get(&self, register: Register) -> Option<Value> {
        self.values.get(&holder(register)).copied()
    }

    pub(super) fn set(&mut self, register: Register, value: Option<Value>) {
        match value {
            Some(value) => self.values.insert(holder(register), value),
            None => self.values.remove(&holder(register)),
        };
    }

    pub(super) fn sources(&self, register: Register) -> &[ReadId] {
        self.sources
            .get(&holder(register))
            .map_or(&[], Vec::as_slice)
    }

    pub(super) fn set_sources(&mut self, register: Register, sources: &[ReadId]) {
        if sources.is_empty() || register == Register::RSP {
            self.sources.remove(&holder(register));
        } else {
            self.sources.insert(holder(register), sources.to_vec());
        }
    }

    pub(super) fn forget_sources(&mut self) {
        self.sources.clear();
        self.spills
            .values_mut()
            .for_each(|(_, sources)| sources.clear());
    }

    /// Forgets what a call may change.
    pub(super) fn forget_scratch_registers(&mut self) {
        use Register::*;
        let is_saved =
            |register: &Register| matches!(register, RBX | RBP | RSP | R12 | R13 | R14 | R15);
        self.values.retain(|register, _| is_saved(register));
        self.sources.retain(|register, _| is_saved(register));
    }

    /// Keeps the registers for which `keeps` holds, and no spill for which it does not.
    pub(super) fn retain(&mut self, keeps: impl Fn(Option<Register>, Value) -> bool) {
        self.values
            .retain(|&register, value| keeps(Some(register), *value));
        self.spills.retain(|_, (value, _)| keeps(None, *value));
    }

    /// Keeps what also holds in `other`. `reconcile` may find one value for two that differ.
    pub(super) fn meet(
        &mut self,
        other: &Self,
        mut reconcile: impl FnMut(Value, Value) -> Option<Value>,
    ) {
        let mut agree = |own: &mut Value, other: Option<Value>| {
            let met = other.and_then(|other| {
                if *own == other {
                    Some(other)
                } else {
                    reconcile(*own, other)
                }
            });
            met.map(|met| *own = met).is_some()
        };
        self.values
            .retain(|register, own| agree(own, other.values.get(register).copied()));
        self.spills
            .retain(|spill, (own, _)| agree(own, other.spills.get(spill).map(|held| held.0)));
    }
}
