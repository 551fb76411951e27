//! Rust's doc tests. rustdoc builds, runs and deletes each, so it judges them, and none is recorded.

use std::ffi::OsString;
use std::process::Command;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex, PoisonError};

use pathlode_tracer::format::Judgement;
use pathlode_tracer::process::Invocation;
use rustc_hash::FxHashMap;

use super::interface::Request;
use crate::source::frameworks::reported;
use crate::source::listed::Listed;
use crate::source::options::groups;
use crate::test::{ByStatus, Ran, Rules, Settled, process};

/// One run of all doc tests for each round of `--repeat`, made when the first of them is due.
/// rustdoc splits its filters at blanks, and so cannot be asked for one test.
#[derive(Default)]
struct Batches(Mutex<Vec<Batch>>);

struct Batch {
    results: FxHashMap<String, Settled>,
    output: Vec<u8>,
}

/// `cargo` runs them all, given the arguments for the `harness`.
pub(super) fn listed<'a>(
    names: impl Iterator<Item = &'a str>,
    cargo: &Command,
    harness: &[OsString],
    request: &Request,
) -> Vec<Listed> {
    let is_form = |word: &OsString| {
        ["-q", "--quiet", "--nocapture", "--no-capture"]
            .iter()
            .any(|it| word == it)
            || word.as_encoded_bytes().starts_with(b"--format")
            || word.as_encoded_bytes().starts_with(b"--color")
    };
    let harness = groups(harness, &["--format", "--color"])
        .filter(|group| !is_form(&group[0]))
        .flatten()
        .cloned();
    let form = ["--", "--format=pretty", "--color=never"].map(OsString::from);
    let invocation = Invocation {
        program: cargo.get_program().into(),
        arguments: cargo
            .get_args()
            .map(Into::into)
            .chain(form)
            .chain(harness)
            .collect(),
        folder: request.folder.to_owned(),
        environment: request.environment.clone(),
        splits_streams: true,
        ..Invocation::default()
    };
    let batches = Arc::new(Batches::default());
    let test = |name: &str| {
        let mut test = Listed::new(
            name.to_owned(),
            invocation.clone(),
            Arc::new(DocTest(name.to_owned(), batches.clone())),
        );
        test.alias = name
            .rsplit_once(" (line ")
            .map(|(item, _)| item.trim_end().to_owned());
        test.constraints.is_alone = true;
        test
    };
    names.map(test).collect()
}

struct DocTest(String, Arc<Batches>);

impl Rules for DocTest {
    fn begin(
        &self,
        invocation: &mut Invocation,
        round: u32,
        interrupt: &AtomicBool,
    ) -> Result<(), Settled> {
        let mut batches = self.1.0.lock().unwrap_or_else(PoisonError::into_inner);
        while batches.len() <= round as usize {
            let ran = process::untraced(invocation, &ByStatus, interrupt);
            let ran = ran.map_err(|cause| Judgement::failed(format_args!("not run: {cause}")))?;
            batches.push(Batch {
                results: reported(&String::from_utf8_lossy(&ran.output)),
                output: ran.errors,
            });
        }
        let batch = &batches[round as usize];
        Err(match batch.results.get(&self.0) {
            Some(Settled(judgement, output)) => Settled(judgement.clone(), output.clone()),
            None => Settled(
                Judgement::failed("rustdoc reports no result"),
                batch.output.clone(),
            ),
        })
    }

    fn judge(&self, ran: &mut Ran) -> Judgement {
        ByStatus.judge(ran)
    }
}
