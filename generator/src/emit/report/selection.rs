//! What a report has room for. Only that of a very large subject leaves anything out.

use std::collections::{HashMap, HashSet};

use pathlode_coverage::view::Place;

use super::marks::{self, BEFORE};
use crate::goals::{Reason, Row, TargetKind};

/// For the marks, the lists, and the text of the files that they lie in.
const ROOM: u64 = 8 << 20;
/// About what one mark or one row of a list takes, apart from its names and its reason.
const ITEM_BYTES: usize = 230;
const LONGEST_LIST: usize = 1500;

pub(super) struct Selection<'a> {
    /// Each with its standing.
    pub marks: Vec<(&'a Row, &'static str)>,
    pub blocked: Vec<&'a Row>,
    pub untested: Vec<&'a (Place, String)>,
    /// How many targets of the source have each standing, shown or not.
    pub counts: HashMap<&'static str, usize>,
    pub is_partial: bool,
}

struct Room<'a> {
    left: u64,
    /// The bytes of each file that have yet to be paid for.
    files: HashMap<&'a str, u64>,
}

impl<'a> Room<'a> {
    fn takes(&mut self, file: &'a str, bytes: usize) -> bool {
        let size = || std::fs::metadata(file).map_or(0, |it| it.len());
        let unpaid = self.files.entry(file).or_insert_with(size);
        let left = self.left.checked_sub(*unpaid + (ITEM_BYTES + bytes) as u64);
        left.map(|left| (self.left, *unpaid) = (left, 0)).is_some()
    }

    fn takes_row(&mut self, row: &'a Row) -> bool {
        let texts = row.condition.iter().chain([&row.target]).map(String::len);
        self.left > ITEM_BYTES as u64
            && self.takes(&row.file, texts.sum::<usize>() + row.reason().len())
    }
}

impl<'a> Selection<'a> {
    pub(super) fn of(
        [before, rows]: [&'a [Row]; 2],
        blocked: &[&'a Row],
        untested: &'a [(Place, String)],
    ) -> Self {
        let mut seen = HashSet::new();
        let all = (before.iter().map(|row| (row, BEFORE)))
            .chain(rows.iter().map(|row| (row, marks::standing(row))));
        let all = Vec::from_iter(all.filter(|(row, _)| seen.insert((&row.target, &row.file))));
        let mut counts = HashMap::new();
        for (_, standing) in all.iter().filter(|it| it.0.kind != TargetKind::Mined) {
            *counts.entry(*standing).or_default() += 1;
        }

        let mut room = Room {
            left: ROOM,
            files: HashMap::new(),
        };
        let mut order = Vec::from_iter(0..all.len());
        order.sort_by_key(|&at| {
            (
                all[at].0.reasons.first() == Some(&Reason::NeverReached),
                all[at].1 == BEFORE,
            )
        });
        let is_large = all.len() > 10 * LONGEST_LIST;
        let most = if is_large { LONGEST_LIST } else { usize::MAX };
        let shown_blocked = Vec::from_iter(
            blocked
                .iter()
                .copied()
                .take(most)
                .filter(|it| room.takes_row(it)),
        );
        let mut fits =
            |(place, _): &&'a (Place, String)| room.takes(&place.file, place.function.len());
        let first = if is_large {
            Vec::from_iter(untested.iter().take(most).filter(&mut fits))
        } else {
            untested.iter().collect()
        };
        order.retain(|&at| room.takes_row(all[at].0));
        order.sort_unstable();
        Self {
            is_partial: order.len() < all.len() || first.len() < untested.len(),
            marks: order.into_iter().map(|at| all[at]).collect(),
            blocked: shown_blocked,
            untested: first,
            counts,
        }
    }
}
