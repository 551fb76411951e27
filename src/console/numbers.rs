//! Options that are numbers of seconds or percentages.

use std::time::Duration;

pub fn seconds(text: &str) -> Result<Duration, String> {
    let seconds = text
        .trim()
        .parse()
        .ok()
        .and_then(|s| Duration::try_from_secs_f64(s).ok());
    seconds
        .filter(|time| !time.is_zero())
        .ok_or("give a number of seconds above 0, such as 60 or 0.5".into())
}

pub(crate) fn percentage(text: &str) -> Result<f64, String> {
    let number = text
        .trim()
        .trim_end_matches('%')
        .replace(',', ".")
        .parse()
        .ok();
    number
        .filter(|n| (0.0..=100.0).contains(n))
        .ok_or("give a percentage from 0 to 100".into())
}
