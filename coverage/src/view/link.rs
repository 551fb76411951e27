//! Addresses within a page, whose whole state follows the `#`, and of the files beside it.

use std::fmt::{self, Write};

/// An address that `templates/page.js` turns into the page's state.
#[derive(Default)]
pub struct Link(String);

impl Link {
    pub fn to_file(path: &str) -> Self {
        Self::default().with("file", path)
    }

    pub fn to_line(path: &str, line: u32) -> Self {
        Self::to_file(path).with("line", &line.to_string())
    }

    pub fn to_mark(path: &str, id: &str) -> Self {
        Self::to_file(path).with("mark", id)
    }

    pub fn to_test(name: &str) -> Self {
        Self::default().with("test", name)
    }

    pub fn with(mut self, key: &str, value: &str) -> Self {
        let separator = if self.0.is_empty() { '#' } else { '&' };
        _ = write!(self.0, "{separator}{key}={}", path_link(value));
        self
    }
}

impl fmt::Display for Link {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.0)
    }
}

/// A path as an address. It can name no scheme, since a colon is encoded too.
pub fn path_link(path: &str) -> String {
    let mut encoded = String::with_capacity(path.len());
    for byte in path.bytes() {
        if byte.is_ascii_alphanumeric() || b"/-_.~".contains(&byte) {
            encoded.push(byte.into());
        } else {
            _ = write!(encoded, "%{byte:02X}");
        }
    }
    encoded
}
