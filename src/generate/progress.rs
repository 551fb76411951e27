//! Shows what a search is doing.

use std::cell::{Cell, RefCell};

use indicatif::ProgressBar;
use pathlode_generator::driver::{Event, Progress};

use crate::console::{Console, counted, interrupt};

pub(super) fn observer(console: &Console) -> impl Fn(Event) {
    let (bar, is_caught) = (RefCell::new(None), Cell::new(false));
    move |event| match event {
        Event::Note(text) => console.note(text),
        Event::Warning(text) => console.warn(text),
        Event::Interruptible => {
            if !is_caught.replace(true)
                && let Err(error) = interrupt::catch()
            {
                console.warn(format!("Ctrl-C will lose the results: {error}"));
            }
        }
        Event::Began(name) => _ = bar.replace(Some(console.progress(name, 0))),
        Event::Progress(progress) => bar.borrow().iter().for_each(|bar| show(bar, progress)),
        Event::Ended => _ = bar.take(),
    }
}

fn show(bar: &ProgressBar, progress: Progress) {
    if bar.is_hidden() {
        return;
    }
    bar.set_length(progress.targets as u64);
    bar.set_position(progress.covered as u64);
    let failures = match progress.failures {
        0 => String::new(),
        count => format!(", {}", counted(count, "failing input")),
    };
    bar.set_message(format!(
        "{:.0} runs/s, last find {} s ago{failures}",
        progress.executions as f64 / progress.elapsed.as_secs_f64(),
        progress.since_last_find.as_secs()
    ));
}
