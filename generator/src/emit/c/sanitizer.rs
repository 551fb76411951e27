//! Runs the tests under AddressSanitizer. Guard pages watch the inputs and the heap, but only a
//! compiler can watch the function's own arrays and its globals.

use std::process::{Command, Stdio};
use std::time::Duration;

use pathlode_tracer::sandbox::{Limits, Sandbox, Scratch};

use super::{Case, TestFile};
use crate::search::Test;
use crate::subjects::function::input::Input;
use crate::subjects::function::{Failure, Function, Source, source};
use crate::{Error, Result};

const TIME_LIMIT: Duration = Duration::from_secs(60);
const REPORT_MARK: &str = "ERROR: AddressSanitizer: ";

/// Finds the tests in which the function oversteps an array, and keeps them from being confirmed
/// again. Finds none without the source, or where the compiler has no sanitizer.
pub(crate) fn reject_unsafe_tests(
    function: &mut Function,
    source: &Source,
    tests: &[Test<Input>],
) -> Result<Vec<Failure>> {
    if !source.is_c_file() || !function.interface.indexes_own_memory || tests.is_empty() {
        return Ok(Vec::new());
    }
    let (mut file, is_builtin) = (TestFile::default(), function.is_builtin());
    for (index, test) in tests.iter().enumerate() {
        let case = Case {
            name: format!("test_number_{index}"),
            comment: Vec::new(),
            input: test.input.clone(),
            observation: function.observation(&test.input),
        };
        file.add(&function.interface, &case, is_builtin);
    }
    let said = run(source, &file, function.execution.sandboxed)?;
    let failure = |report: &str| {
        let number = report.split("FAILED test_number_").nth(1)?.lines().next()?;
        let test = tests.get(number.parse::<usize>().ok()?)?;
        let kind = report.split_whitespace().next()?;
        function.rejected.insert(test.input.clone());
        Some(Failure {
            input: test.input.clone(),
            is_hang: false,
            description: format!("makes a {kind}, says AddressSanitizer"),
            stack: Vec::new(),
        })
    };
    Ok(Vec::from_iter(
        said.split(REPORT_MARK).skip(1).filter_map(failure),
    ))
}

/// What the tests print to stderr.
fn run(source: &Source, file: &TestFile, sandboxed: bool) -> Result<String> {
    let scratch = Scratch::new().map_err(Error::system("make a scratch folder"))?;
    let (tests, program, log) = (
        scratch.path().join("tests.c"),
        scratch.path().join("tests"),
        scratch.path().join("log"),
    );
    std::fs::write(&tests, file.finish("", "", "")).map_err(Error::file(&tests))?;
    let subject = std::path::absolute(&source.path).map_err(Error::file(&source.path))?;
    let define = format!("-DSUBJECT=\"{}\"", subject.display());
    let unresolved = "-Wl,--unresolved-symbols=ignore-all";
    let flags = ["-fsanitize=address", unresolved, &define];
    if source::compile(&tests, &program, &flags).is_err() {
        return Ok(String::new());
    }
    let mut limits = Limits::default();
    limits.time = Some(TIME_LIMIT);
    let sandbox = sandboxed
        .then(|| Sandbox::new(scratch.path(), limits))
        .transpose()?;
    let mut command = Command::new(&program);
    command
        .current_dir(scratch.path())
        .env("ASAN_OPTIONS", "symbolize=0:print_legend=0");
    command
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(std::fs::File::create(&log).map_err(Error::file(&log))?);
    sandbox
        .iter()
        .for_each(|sandbox| sandbox.confine(&mut command));
    command
        .status()
        .map_err(Error::system("run the tests under AddressSanitizer"))?;
    Ok(String::from_utf8_lossy(&std::fs::read(&log).unwrap_or_default()).into_owned())
}
