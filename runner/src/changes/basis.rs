//! Digests of how a job is started and judged, which its trace keeps.

use std::env;
use std::ffi::{OsStr, OsString};
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use bstr::ByteSlice;
use pathlode_binary::imprint::{Checkout, Digest};
use pathlode_binary::real_path;
use pathlode_tracer::record::{Basis, Options, find_program, is_incidental};

use crate::job::{Job, Work};
use crate::plan::Plan;
use crate::test::Test;

/// What all jobs of a request have in common.
pub(crate) struct Bases<'a> {
    checkout: &'a Checkout,
    scratch: Option<&'a Path>,
    pub source: Digest,
    common: Digest,
}

impl<'a> Bases<'a> {
    /// `program` is that of a suite. `None` if the jobs get no fingerprints.
    pub(crate) fn new(
        plan: &'a Plan,
        options: &'a Options,
        program: &OsStr,
        sandbox: bool,
    ) -> Option<Self> {
        let mut bases = Self {
            checkout: options.checkout.as_ref()?,
            scratch: plan.scratch.as_ref().map(|it| it.path()),
            source: Digest::default(),
            common: Digest::default(),
        };
        let is_suite = !plan.has_tests();
        let program = is_suite
            .then(|| find_program(program.as_ref()).ok())
            .flatten();
        // How many run at once does not change which tests there are.
        let words = plan
            .source
            .iter()
            .filter(|it| !it.as_bytes().starts_with(b"-j"));
        bases.source = bases.words(bases.words(Digest::default(), words), &program);
        let timeout = options.timeout.map_or(0, |it| it.as_millis() as u64);
        let settings = Digest::default()
            .and(options.times)
            .and(timeout)
            .and(sandbox && is_suite);
        let settings = settings.and(options.inputs && is_suite);
        bases.common = bases.words(settings, options.only.iter().map(real_path).chain(program));
        Some(bases)
    }

    /// `None` if its inputs or its runner's rules cannot be read.
    pub(crate) fn of(&self, job: &Job) -> Option<Basis> {
        let (command, checks_output) = match &job.work {
            Work::Test(test) => (self.test(test)?, false),
            Work::Program(program) => {
                let row = program.row.as_ref()?.digest(self.checkout)?;
                (
                    self.common.and(row).and(program.is_checked),
                    program.is_checked,
                )
            }
            Work::Disabled => return None,
        };
        Some(Basis {
            source: self.source,
            command,
            scratch: self.scratch.map(Into::into),
            checks_output,
        })
    }

    fn test(
        &self,
        Test {
            invocation, rules, ..
        }: &Test,
    ) -> Option<Digest> {
        let places = [
            invocation.program.as_os_str(),
            invocation.folder.as_os_str(),
        ];
        let words = invocation
            .name
            .iter()
            .chain(&invocation.arguments)
            .map(OsString::as_os_str);
        let terms = rules.terms(invocation)?;
        let digest = self.words(
            self.common,
            places.into_iter().chain([terms.as_ref()]).chain(words),
        );
        let is_the_runner_s = |(name, value): &(&OsString, &OsString)| {
            !is_incidental(&name.to_string_lossy()) && env::var_os(name).as_ref() != Some(value)
        };
        let variables = invocation.environment.iter().filter(is_the_runner_s);
        Some(self.words(digest, variables.flat_map(|(name, value)| [name, value])))
    }

    /// A file that was written for the plan, such as a recipe of make's, stands for its content.
    fn words(&self, digest: Digest, words: impl IntoIterator<Item: AsRef<OsStr>>) -> Digest {
        let add = |digest, word: &OsStr| match self.scratch {
            Some(scratch) => {
                let content = Path::new(word)
                    .starts_with(scratch)
                    .then(|| fs::read(word).ok());
                let text = content.flatten().unwrap_or_else(|| word.as_bytes().into());
                self.checkout
                    .add(digest, &text.replace(scratch.as_os_str().as_bytes(), ""))
            }
            None => self.checkout.add(digest, word.as_bytes()),
        };
        let digest = words
            .into_iter()
            .fold(digest, |digest, word| add(digest, word.as_ref()));
        digest.and_bytes("end")
    }
}
