//! What a page says of one test, run or crash: its input, and the commands that run it.

use std::path::Path;

use pathlode_tracer::format::{Origin, Run};
use pathlode_tracer::suite::join_words;
use serde::Serialize;

/// So much of an input is shown.
const SHOWN_BYTES: usize = 400;

#[derive(Default, Serialize)]
pub struct Test {
    /// Unique in its page.
    pub name: String,
    /// Sentences about it.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<String>,
    /// Where it failed, innermost first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub stack: Vec<Place>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub inputs: Vec<Exhibit>,
    /// For a shell in the page's folder.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub commands: Vec<Exhibit>,
}

impl Test {
    /// A run that was recorded into the file `trace`.
    pub fn of_run(name: &str, run: &Run, origin: Option<&Origin>, trace: &Path) -> Self {
        let trace = std::path::absolute(trace).unwrap_or_else(|_| trace.to_owned());
        let read = format!("trace -r {}", join_words(&[trace]));
        let again = origin.map(|origin| {
            let [folder, name] = [origin.folder.as_os_str(), run.name.as_ref()].map(|word| join_words(&[word]));
            let command = join_words(&origin.command);
            let text = format!("(cd {folder} && printf '%s\\n' {name} | trace --tests --select - --no-record -- {command})");
            Exhibit::new("Run it again", text)
        });
        Self {
            name: name.to_owned(),
            inputs: vec![Exhibit::new("Recorded as", join_words(&run.arguments))],
            commands: again
                .into_iter()
                .chain([Exhibit::new("Show its calls", read)])
                .collect(),
            ..Self::default()
        }
    }
}

/// A function, and a line in it. Where that is not known, the file is empty or the line is 0.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, serde::Deserialize)]
pub struct Place {
    pub function: String,
    pub file: String,
    pub line: u32,
}

impl Place {
    pub fn is_known(&self) -> bool {
        !self.file.is_empty() && self.line > 0
    }

    /// `file:line`, without the file's folders.
    pub fn short(&self) -> String {
        let name = self.file.rsplit('/').next().unwrap_or_default();
        format!("{name}:{}", self.line)
    }
}

/// A text under a heading.
#[derive(Serialize)]
pub struct Exhibit {
    pub label: String,
    pub text: String,
    /// The address of the file that it is from.
    #[serde(skip_serializing_if = "Option::is_none")]
    link: Option<String>,
}

impl Exhibit {
    pub fn new(label: impl Into<String>, text: impl Into<String>) -> Self {
        Self {
            label: label.into(),
            text: text.into(),
            link: None,
        }
    }

    /// The start of `bytes`, with C's escapes for all that is not plain ASCII.
    pub fn of_bytes(label: &str, bytes: &[u8]) -> Self {
        let mut text = String::new();
        for &byte in bytes.iter().take(SHOWN_BYTES) {
            match byte {
                b'\n' => text += "\\n\n",
                b'"' | b'\'' => text.push(byte.into()),
                _ => text.extend(byte.escape_ascii().map(char::from)),
            }
        }
        let size = match bytes.len() {
            0 => "empty".to_owned(),
            size @ ..=SHOWN_BYTES => pathlode_tracer::wording::counted(size, "byte"),
            size => format!("the first {SHOWN_BYTES} of {size} bytes"),
        };
        Self::new(format!("{label}, {size}"), text)
    }

    /// Links it to the file at `path`, from the page's folder.
    pub fn in_file(mut self, path: &str) -> Self {
        self.link = Some(super::link::path_link(path));
        self
    }
}
