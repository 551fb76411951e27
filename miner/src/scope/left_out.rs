//! Notes what of a binary does not count.

use pathlode_source::Standing;
use rustc_hash::FxHashSet;

use super::copies::Copies;
use crate::model::LeftOut;

pub(super) fn note(copies: &Copies, counts_placeless: bool, left_out: &mut LeftOut) {
    let (table, map) = (&copies.module.table, copies.map);
    for file in map.files.iter().filter(|file| !file.path.is_empty()) {
        let files = match file.standing {
            Standing::Counted => continue,
            Standing::Toolchain => &mut left_out.toolchain_files,
            Standing::Test => &mut left_out.test_files,
            Standing::Filtered => &mut left_out.filtered_files,
        };
        files.insert(file.path.clone());
    }
    let marked = map.marked_lines.iter();
    (left_out.marked_lines).extend(marked.map(|&(file, line)| copies.place(file, line)));
    (left_out.case_lines).extend(
        map.case_lines
            .iter()
            .map(|&(file, line)| copies.place(file, line)),
    );
    if !counts_placeless {
        let placeless = table.functions.iter().filter(|entry| entry.line == 0);
        (left_out.placeless_functions).extend(placeless.map(|entry| entry.name.clone()));
    }
    let outcomes = map.conditions.iter().flat_map(|it| &it.outcomes);
    let listed = FxHashSet::from_iter(outcomes.flat_map(|it| &it.edges).map(|it| it.address));
    left_out.has_added_jumps |= table.branches.iter().any(|branch| {
        let file = map.files.get(branch.file as usize);
        file.is_some_and(|it| it.counts_branches(branch.line)) && !listed.contains(&branch.address)
    });
}
