//! Opens a page where it lies, in headless Chromium, and works it through the DevTools protocol.

use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdout, Command, Stdio};

use serde_json::{Value, json};

use super::Workspace;

/// Runs before a page's own scripts.
const PRELUDE: &str = "
    var faults = [];
    addEventListener('error', (event) => faults.push(String(event.message)), true);
    addEventListener('securitypolicyviolation', (event) => faults.push(event.blockedURI));
    var all = (selector) => [...document.querySelectorAll(selector)];";

/// One tab. After each step it checks that the page raised no error and asked for no other file.
pub struct Browser<'a> {
    workspace: &'a Workspace,
    folder: PathBuf,
    chromium: Child,
    answers: BufReader<ChildStdout>,
    session: Value,
    calls: u64,
    _profile: tempfile::TempDir,
}

impl Workspace {
    /// Opens a page in a window of 1,280 by 900 pixels.
    #[track_caller]
    pub fn browse(&self, page: impl AsRef<Path>) -> Browser<'_> {
        let profile = tempfile::tempdir().unwrap();
        // Its own sandbox cannot start as root or in most containers, and the page is ours.
        let mut chromium = self.shell(
            "exec chromium --headless --no-sandbox --disable-gpu --disable-background-networking \
             --remote-debugging-pipe --user-data-dir=\"$0\" about:blank 3<&0 4>&1 >/dev/null 2>&1",
        );
        let chromium = chromium.arg(profile.path()).stdin(Stdio::piped());
        let mut chromium = chromium.stdout(Stdio::piped()).spawn().unwrap();
        let mut browser = Browser {
            workspace: self,
            folder: PathBuf::new(),
            answers: BufReader::new(chromium.stdout.take().unwrap()),
            chromium,
            session: Value::Null,
            calls: 0,
            _profile: profile,
        };
        let tab = browser.call("Target.createTarget", json!({ "url": "about:blank" }));
        let tab = json!({ "targetId": tab["targetId"], "flatten": true });
        browser.session = browser.call("Target.attachToTarget", tab)["sessionId"].take();
        browser.call("Page.enable", json!({}));
        let prelude = json!({ "source": PRELUDE });
        browser.call("Page.addScriptToEvaluateOnNewDocument", prelude);
        browser.resize(1280);
        browser.open(page, "");
        browser
    }
}

impl Browser<'_> {
    /// Loads a page afresh, with `state` as the end of its address.
    #[track_caller]
    pub fn open(&mut self, page: impl AsRef<Path>, state: &str) {
        let page = self.workspace.path(page);
        self.folder = page.with_file_name("");
        for url in [
            "about:blank".into(),
            format!("file://{}{state}", page.display()),
        ] {
            let navigation = self.call("Page.navigate", json!({ "url": url }));
            assert!(navigation["errorText"].is_null(), "{navigation}");
        }
        self.eval(
            "if (document.readyState !== 'complete') await new Promise((done) => addEventListener('load', done))",
        );
    }

    /// The result of `script`, the body of an asynchronous JavaScript function, in which
    /// `all(selector)` lists elements.
    #[track_caller]
    pub fn eval(&mut self, script: &str) -> Value {
        let expression = format!(
            "(async () => {{ {script} }})().then((result) => ({{
                result, faults: [...faults, ...performance.getEntriesByType('resource').map((it) => it.name)],
            }}))"
        );
        let ask = json!({ "expression": expression, "awaitPromise": true, "returnByValue": true });
        let mut answer = self.call("Runtime.evaluate", ask);
        assert_eq!(answer["result"]["value"]["faults"], json!([]), "{answer}");
        answer["result"]["value"]["result"].take()
    }

    /// The text of each element that `selector` matches.
    #[track_caller]
    pub fn texts(&mut self, selector: &str) -> Vec<String> {
        let script = format!(
            "return all({}).map((it) => it.textContent)",
            json!(selector)
        );
        serde_json::from_value(self.eval(&script)).unwrap()
    }

    /// The text of the one element that `selector` matches.
    #[track_caller]
    pub fn text(&mut self, selector: &str) -> String {
        let mut texts = self.texts(selector);
        assert_eq!(texts.len(), 1, "{selector}: {texts:?}");
        texts.remove(0)
    }

    /// Clicks with the mouse on the first match of `selector` that holds `text`.
    #[track_caller]
    pub fn click(&mut self, selector: &str, text: &str) {
        let place = self.eval(&format!(
            "const element = all({}).find((it) => it.textContent.includes({}));
             element.scrollIntoView({{ block: 'center' }});
             await new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)));
             const box = element.getClientRects()[0];
             return [box.left + Math.min(20, box.width / 2), box.top + box.height / 2];",
            json!(selector),
            json!(text)
        ));
        for kind in ["mousePressed", "mouseReleased"] {
            let event = json!({ "type": kind, "x": place[0], "y": place[1], "button": "left", "clickCount": 1 });
            self.call("Input.dispatchMouseEvent", event);
        }
    }

    /// Picks the first option that holds `text`, in the menu with this id.
    #[track_caller]
    pub fn pick(&mut self, id: &str, text: &str) {
        self.eval(&format!(
            "all('#{id} option').find((it) => it.textContent.includes({})).selected = true;
             all('#{id}')[0].dispatchEvent(new Event('change'));",
            json!(text)
        ));
    }

    /// Presses keys such as `Tab`, `Enter`, `ArrowDown` or `n`, which spaces separate.
    pub fn press(&mut self, keys: &str) {
        for key in keys.split(' ') {
            let (code, text) = match key {
                "Tab" => (9, ""),
                "Enter" => (13, "\r"),
                _ => (0, if key.len() == 1 { key } else { "" }),
            };
            for kind in ["keyDown", "keyUp"] {
                let event = json!({ "type": kind, "key": key, "text": text, "windowsVirtualKeyCode": code });
                self.call("Input.dispatchKeyEvent", event);
            }
        }
    }

    /// Goes back to the page's state before.
    #[track_caller]
    pub fn back(&mut self) {
        self.eval(
            "await new Promise((done) => { addEventListener('popstate', done); history.back(); })",
        );
    }

    pub fn resize(&mut self, width: u32) {
        let size =
            json!({ "width": width, "height": 900, "deviceScaleFactor": 1, "mobile": false });
        self.call("Emulation.setDeviceMetricsOverride", size);
    }

    /// Checks that at 400 pixels the page does not scroll sideways, and that code gets most of them.
    #[track_caller]
    pub fn assert_fits_a_phone(&mut self) {
        self.resize(400);
        let edges = self.eval(
            "const boxes = all('#listing .text').map((it) => it.getBoundingClientRect());
             return [document.documentElement.scrollWidth, ...['left', 'right'].map((side) => Math.max(...boxes.map((it) => it[side])))];",
        );
        let [page, left, right] = [0, 1, 2].map(|at| edges[at].as_f64().unwrap());
        assert!(page <= 400.0 && left < 100.0 && right <= 400.0, "{edges}");
        self.resize(1280);
    }

    /// Checks that each link out of the page leads to a file, and returns their number.
    #[track_caller]
    pub fn assert_links_lead_to_files(&mut self) -> usize {
        let paths = self.eval(
            "return all('a:not([href^=\"#\"])').map((it) => decodeURIComponent(new URL(it.href).pathname))",
        );
        let paths: Vec<PathBuf> = serde_json::from_value(paths).unwrap();
        assert!(paths.iter().all(|path| path.exists()), "{paths:?}");
        paths.len()
    }

    /// The commands that the page shows now, each for a shell in the page's folder.
    #[track_caller]
    pub fn commands(&mut self) -> Vec<Command> {
        let commands = self.texts("pre.command").into_iter().map(|text| {
            let mut command = self.workspace.shell(&text);
            command.current_dir(&self.folder);
            command.env("TMPDIR", self.workspace.root());
            command
        });
        commands.collect()
    }

    #[track_caller]
    fn call(&mut self, method: &str, parameters: Value) -> Value {
        self.calls += 1;
        let mut message = json!({ "id": self.calls, "method": method, "params": parameters });
        if !self.session.is_null() {
            message["sessionId"] = self.session.clone();
        }
        let to_chromium = self.chromium.stdin.as_mut().unwrap();
        _ = to_chromium.write_all(format!("{message}\0").as_bytes());
        loop {
            let mut bytes = Vec::new();
            self.answers.read_until(0, &mut bytes).unwrap();
            assert_eq!(bytes.pop(), Some(0), "no chromium; try `make packages`");
            let mut answer: Value = serde_json::from_slice(&bytes).unwrap();
            if answer["id"] == self.calls {
                assert!(answer["error"].is_null(), "{message}: {answer}");
                return answer["result"].take();
            }
        }
    }
}

impl Drop for Browser<'_> {
    /// Chromium ends when its pipe is closed.
    fn drop(&mut self) {
        drop(self.chromium.stdin.take());
        _ = self.chromium.wait();
    }
}
