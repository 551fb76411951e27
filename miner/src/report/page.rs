//! The frame and the look that all of Pathlode's reports share.

use std::io::{self, Write};

use askama::Template;

/// A report in one file, which the browser is told to load nothing for.
///
/// `templates/page.css` lists the classes that a body may use, and `templates/page.js` gives every
/// `.list` a filter box and shows its rows a page at a time.
#[derive(Template)]
#[template(path = "page.html")]
pub struct Page<'a> {
    /// The command that wrote it.
    pub command: &'a str,
    pub title: &'a str,
    /// What it is about, such as the program and the options.
    pub subtitle: &'a str,
    /// HTML, from a template that escapes what it is given.
    pub body: &'a str,
    /// JavaScript that the body needs. Never users' text.
    pub script: &'static str,
}

impl Page<'_> {
    pub fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        Template::write_into(self, out)
    }
}
