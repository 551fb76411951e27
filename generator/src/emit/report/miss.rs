//! Says how near the search came to an outcome.

use crate::goals::Row;

pub(super) fn nearest_miss(row: &Row) -> Option<String> {
    row.obstacle.as_ref()?.nearest_miss()
}
