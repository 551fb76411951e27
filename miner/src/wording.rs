//! Numbers and lists in words.

pub use pathlode_tracer::wording::counted;
pub(crate) use pathlode_tracer::wording::listed;

/// A share that reads as 0% or 100% only if it is exactly that.
pub(crate) fn percent(part: f64, whole: f64) -> String {
    let share = match 100.0 * part / whole {
        _ if part <= 0.0 => 0.0,
        _ if part >= whole => 100.0,
        share => share.clamp(0.1, 99.9),
    };
    format!("{}%", (share * 10.0).round() / 10.0)
}
