//! Says how near the search came to an outcome.

use crate::goals::Row;

pub(super) fn nearest_miss(row: &Row) -> Option<String> {
    let obstacle = row.obstacle.as_ref()?;
    let closest = obstacle.closest.as_ref()?;
    Some(match obstacle.needs() {
        Some(needs) => format!("{needs}, and came as near as {closest}"),
        None => format!("needs {closest}"),
    })
}
