//! Numbers and lists in words.

use std::fmt::Display;

pub use pathlode_tracer::wording::counted;

/// The first `limit` items, and how many more there are.
pub(crate) fn listed(items: impl IntoIterator<Item: Display>, limit: usize) -> String {
    let mut items = items.into_iter();
    let shown: Vec<String> = items
        .by_ref()
        .take(limit)
        .map(|item| item.to_string())
        .collect();
    match items.count() {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}

/// A share that reads as 0% or 100% only if it is exactly that.
pub(crate) fn percent(part: f64, whole: f64) -> String {
    let share = match 100.0 * part / whole {
        _ if part <= 0.0 => 0.0,
        _ if part >= whole => 100.0,
        share => share.clamp(0.1, 99.9),
    };
    format!("{}%", (share * 10.0).round() / 10.0)
}
