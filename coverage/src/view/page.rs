//! The frame and the look that all of Pathlode's reports share.

use std::io::{self, Write};

use askama::Template;
use serde::Serialize;

/// A report in one file, which the browser is told to load nothing for.
///
/// `templates/page.css` lists the classes that a body may use. `templates/page.js` keeps the state
/// in the address, makes a menu of the sections, and filters and pages every `.list`.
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

/// An element that holds `value` as JSON, for `dataOf(id)` in a page's script.
pub fn script_data(id: &'static str, value: &impl Serialize) -> io::Result<String> {
    // Only `<` can end the element, and in JSON it stands only within strings.
    let json = serde_json::to_string(value)?.replace('<', "\\u003c");
    Ok(format!(
        "<script type=\"application/json\" id=\"{id}\">{json}</script>"
    ))
}
