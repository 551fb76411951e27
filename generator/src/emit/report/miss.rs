//! Says how near the search came to an outcome.

use crate::goals::Row;

pub(super) fn nearest_miss(row: &Row) -> Option<String> {
    let closest = row.obstacle.as_ref()?.closest.as_ref()?;
    Some(format!("needs {closest}"))
}
