//! Opens a report in headless Chromium.

use std::path::Path;

use serde_json::Value;

use super::{Run, Workspace};

const MARK: &str = "RESULT-OF-THE-TEST:";

impl Workspace {
    /// Loads a page, checks that it raised no error and asked for no other file, and returns the
    /// result of `script`, the body of a JavaScript function.
    #[track_caller]
    pub fn browse(&self, page: impl AsRef<Path>, script: &str) -> Value {
        let watch = "<head><script>const faults = [];
            addEventListener('error', (event) => faults.push(String(event.message)), true);
            addEventListener('securitypolicyviolation', (event) => faults.push(event.blockedURI));
            </script>";
        let ask = format!(
            "<script>addEventListener('load', () => {{
                const result = (() => {{ {script} }})();
                faults.push(...performance.getEntriesByType('resource').map((entry) => entry.name));
                const bytes = new TextEncoder().encode(JSON.stringify({{ faults, result }}));
                document.body.textContent = '{MARK}' + `[${{bytes}}]`;
            }});</script>"
        );
        let copy = self.write(
            "browsed.html",
            self.read(page).replacen("<head>", watch, 1) + &ask,
        );
        let mut chromium = self.command("chromium");
        // Its own sandbox cannot start as root or in most containers, and the page is ours.
        chromium.args([
            "--headless",
            "--no-sandbox",
            "--disable-gpu",
            "--disable-background-networking",
            "--dump-dom",
        ]);
        chromium.arg(format!(
            "--user-data-dir={}",
            self.path("browser").display()
        ));
        let dom = chromium.arg(copy).succeeds().stdout;
        let bytes = dom
            .split(MARK)
            .nth(1)
            .and_then(|rest| rest.split('<').next());
        let bytes: Vec<u8> =
            serde_json::from_str(bytes.unwrap_or_default()).expect("the script ran");
        let mut answer: Value = serde_json::from_slice(&bytes).unwrap();
        assert_eq!(answer["faults"], serde_json::json!([]));
        answer["result"].take()
    }
}
