//! Which places a pointer may lead to: Steensgaard's unification, with fields told apart by name.
//!
//! It decides only which pairs are listed. Coverage and proofs go by addresses.

use std::collections::BTreeMap;

use crate::model::dense_id;

dense_id!(
    /// A set of places that pointers cannot tell apart.
    CellId
);

/// The number of objects in a cell that may have any number.
const MANY: u8 = 2;

#[derive(Default)]
struct Cell {
    merged_into: Option<CellId>,
    objects: u8,
    pointee: Option<CellId>,
    fields: BTreeMap<String, CellId>,
}

#[derive(Default)]
pub(super) struct Cells(Vec<Cell>);

impl Cells {
    /// A cell that stands for no memory until it is merged with one that does.
    pub(super) fn empty(&mut self) -> CellId {
        self.0.push(Cell::default());
        CellId::at(self.0.len() - 1)
    }

    /// A cell that stands for one object.
    pub(super) fn object(&mut self) -> CellId {
        let cell = self.empty();
        self.add_object(cell);
        cell
    }

    pub(super) fn find(&mut self, cell: CellId) -> CellId {
        let mut leader = cell;
        while let Some(next) = self.0[leader.index()].merged_into {
            leader = next;
        }
        let mut at = cell;
        while at != leader {
            at = self.0[at.index()]
                .merged_into
                .replace(leader)
                .unwrap_or(leader);
        }
        leader
    }

    fn leader(&mut self, cell: CellId) -> &mut Cell {
        let leader = self.find(cell);
        &mut self.0[leader.index()]
    }

    pub(super) fn add_object(&mut self, cell: CellId) {
        let cell = self.leader(cell);
        cell.objects = (cell.objects + 1).min(MANY);
    }

    /// Notes that the cell may stand for any number of objects.
    pub(super) fn multiply(&mut self, cell: CellId) {
        self.leader(cell).objects = MANY;
    }

    pub(super) fn is_single(&mut self, cell: CellId) -> bool {
        self.leader(cell).objects == 1
    }

    /// Whether the cell has no objects but those that it is a field of.
    pub(super) fn is_empty(&mut self, cell: CellId) -> bool {
        self.leader(cell).objects == 0
    }

    /// What the pointers stored in `cell` lead to.
    pub(super) fn pointee(&mut self, cell: CellId) -> CellId {
        if let Some(known) = self.leader(cell).pointee {
            return known;
        }
        let new = self.empty();
        self.leader(cell).pointee = Some(new);
        new
    }

    pub(super) fn field(&mut self, cell: CellId, name: &str) -> CellId {
        if let Some(&known) = self.leader(cell).fields.get(name) {
            return known;
        }
        let new = self.empty();
        self.leader(cell).fields.insert(name.to_owned(), new);
        new
    }

    pub(super) fn merge(&mut self, first: CellId, second: CellId) {
        let mut pending = vec![(first, second)];
        while let Some((first, second)) = pending.pop() {
            let (kept, gone) = (self.find(first), self.find(second));
            if kept == gone {
                continue;
            }
            let forward = Cell {
                merged_into: Some(kept),
                ..Cell::default()
            };
            let gone = std::mem::replace(&mut self.0[gone.index()], forward);
            let kept = &mut self.0[kept.index()];
            kept.objects = (kept.objects + gone.objects).min(MANY);
            if let Some(pointee) = gone.pointee {
                pending.push((*kept.pointee.get_or_insert(pointee), pointee));
            }
            for (name, field) in gone.fields {
                pending.push((*kept.fields.entry(name).or_insert(field), field));
            }
        }
    }

    /// The fields of `cell`, and what it points to.
    pub(super) fn parts(&mut self, cell: CellId) -> (Vec<CellId>, Option<CellId>) {
        let cell = self.leader(cell);
        (cell.fields.values().copied().collect(), cell.pointee)
    }
}

#[cfg(test)]
mod tests {
    use super::Cells;

    #[test]
    fn merging_two_lists_merges_their_fields_and_ends_on_cycles() {
        let mut cells = Cells::default();
        let [first, second] = [(); 2].map(|()| {
            let node = cells.object();
            let next = cells.field(node, "next");
            let pointee = cells.pointee(next);
            cells.merge(node, pointee);
            node
        });
        let (left, right) = (cells.field(first, "value"), cells.field(second, "value"));
        let other = cells.field(second, "key");
        assert!(cells.is_single(first));
        cells.merge(first, second);
        assert_eq!(cells.find(left), cells.find(right));
        assert_ne!(cells.find(left), cells.find(other));
        assert!(!cells.is_single(first));
    }
}
