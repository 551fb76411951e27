//! A function's branches: its conditional jumps and jump tables, and the outcomes of each.

use iced_x86::{FlowControl, Instruction, Mnemonic};

use crate::address::FileAddress;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BranchKind {
    /// Outcome 0 takes the jump and outcome 1 falls through.
    Conditional,
    /// One outcome for each distinct destination, by address.
    Table,
}

#[derive(Clone, Debug)]
pub struct Branch {
    /// The jump; in a floating-point test, the `je` or `jne`.
    pub address: FileAddress,
    pub kind: BranchKind,
    /// Where each outcome goes.
    pub targets: Vec<FileAddress>,
    /// The `jp` or `jnp` that deals with NaN in a floating-point test.
    parity: Option<Parity>,
}

#[derive(Clone, Copy, Debug)]
struct Parity {
    address: FileAddress,
    jumps_on_nan: bool,
    not_equal_outcome: usize,
}

/// One way out of one conditional jump, and the outcome that it decides.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Route {
    pub jump: FileAddress,
    pub taken: bool,
    pub outcome: usize,
}

impl Branch {
    /// The ways out of a conditional branch: two, or three in a floating-point test, where NaN
    /// is a second way to be unequal. A table has none.
    pub fn routes(&self) -> impl Iterator<Item = Route> + use<> {
        let main = |taken: bool| Route {
            jump: self.address,
            taken,
            outcome: usize::from(!taken),
        };
        let nan = |parity: Parity, is_nan: bool| Route {
            jump: parity.address,
            taken: parity.jumps_on_nan == is_nan,
            outcome: if is_nan {
                parity.not_equal_outcome
            } else {
                1 - parity.not_equal_outcome
            },
        };
        let routes = match (self.kind, self.parity) {
            (BranchKind::Table, _) => [None; 3],
            (_, None) => [Some(main(true)), Some(main(false)), None],
            (_, Some(p)) if p.address < self.address => {
                [nan(p, true), main(true), main(false)].map(Some)
            }
            (_, Some(p)) => [main(true), nan(p, true), nan(p, false)].map(Some),
        };
        routes.into_iter().flatten()
    }

    fn conditional(jump: &Instruction) -> Self {
        Self {
            address: FileAddress(jump.ip()),
            kind: BranchKind::Conditional,
            targets: vec![
                FileAddress(jump.near_branch_target()),
                FileAddress(jump.next_ip()),
            ],
            parity: None,
        }
    }

    fn floating(jump: &Instruction, parity: &Instruction) -> Self {
        let mut branch = Self::conditional(jump);
        let jumps_on_nan = parity.mnemonic() == Mnemonic::Jp;
        if parity.ip() > jump.ip() {
            let equal = if jumps_on_nan {
                parity.next_ip()
            } else {
                parity.near_branch_target()
            };
            branch.targets[1] = FileAddress(equal);
        }
        branch.parity = Some(Parity {
            address: FileAddress(parity.ip()),
            jumps_on_nan,
            not_equal_outcome: usize::from(jump.mnemonic() == Mnemonic::Je),
        });
        branch
    }
}

/// `tables` are the jumps through a table, each with its destinations.
pub(super) fn find(
    instructions: &[Instruction],
    tables: Vec<(FileAddress, Vec<FileAddress>)>,
) -> Vec<Branch> {
    let mut branches = Vec::new();
    let mut rest = instructions;
    while let Some(first) = rest.first() {
        let mut length = 1;
        if let Some(last) = floating_test_end(rest) {
            let (jump, parity) = if first.mnemonic() == Mnemonic::Jp {
                (&rest[last], first)
            } else {
                (first, &rest[last])
            };
            branches.push(Branch::floating(jump, parity));
            length += last;
        } else if first.flow_control() == FlowControl::ConditionalBranch {
            branches.push(Branch::conditional(first));
        }
        rest = &rest[length..];
    }
    branches.extend(tables.into_iter().map(|(address, targets)| Branch {
        address,
        kind: BranchKind::Table,
        targets,
        parity: None,
    }));
    branches.sort_by_key(|branch| branch.address);
    branches
}

/// If `code` starts with the first jump of a floating-point equality test, the index of the
/// second. clang writes `jne; jp`. gcc writes `jp; je`, and at -O0 compares again in between.
fn floating_test_end(code: &[Instruction]) -> Option<usize> {
    use Mnemonic::{Je, Jne, Jnp, Jp};
    match code[0].mnemonic() {
        Jne => matches!(code.get(1)?.mnemonic(), Jp | Jnp).then_some(1),
        Jp => {
            let last = 1 + code[1..]
                .iter()
                .take(16)
                .position(|i| i.flow_control() != FlowControl::Next)?;
            let setter = code[1..last].iter().rfind(|i| i.rflags_modified() != 0);
            (matches!(code[last].mnemonic(), Je | Jne) && setter.is_none_or(compares_floats))
                .then_some(last)
        }
        _ => None,
    }
}

fn compares_floats(instruction: &Instruction) -> bool {
    use Mnemonic::{Fucomi, Fucomip, Ucomisd, Ucomiss, Vucomisd, Vucomiss};
    matches!(
        instruction.mnemonic(),
        Ucomisd | Ucomiss | Vucomisd | Vucomiss | Fucomi | Fucomip
    )
}
