//! Keeps the cases of Rust's test harness from depending on each other.

use super::data::{Data, Further};
use super::draft::Draft;
use super::instruction::{How, Reference, Style};
use super::names::word;
use crate::RelocationTarget;
use crate::address::FileAddress;

/// Makes the description of each case, apart from its place, a part of the case's function.
/// So a case does not depend on the others. Returns the item of the whole list.
pub(super) fn hand_out(data: &mut Data, list: u64, drafts: &mut [Draft]) -> u32 {
    let binary = data.drafter.binary;
    let targets = |data: &Data, address| {
        let pointers = data.pointers(&data.pieces.at(address)).into_iter();
        Vec::from_iter(pointers.filter_map(|it| match it.1 {
            RelocationTarget::Local(target) => Some(target),
            _ => None,
        }))
    };
    for FileAddress(address) in targets(data, list) {
        let words = data.pieces.at(address).step_by(8);
        let words = Vec::from_iter(words.filter_map(|at| Some((at, word(binary, at)?))));
        // The line and the column at which its name starts, and those at which it ends.
        let span = words.windows(4).find(|it| {
            it[0].1 == it[2].1
                && it[0].1 > 0
                && it[1].1 > 0
                && (it[1].1 + 1..1 << 16).contains(&it[3].1)
        });
        data.blanked
            .extend(span.into_iter().flatten().map(|it| it.0));
        for function in targets(data, address)
            .into_iter()
            .filter_map(|it| binary.function_starting_at(it))
        {
            let draft = &mut drafts[function.index()];
            let how = How::Taken(Style {
                is_rust: true,
                is_plain: true,
                is_indexed: false,
            });
            draft.references.insert(0, Reference { address, how });
            draft
                .routine
                .stretches
                .iter_mut()
                .for_each(|it| it.ends[2] += 1);
        }
    }
    data.further(Further::Piece(list))
}
