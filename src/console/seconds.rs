//! An option that is a number of seconds.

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
