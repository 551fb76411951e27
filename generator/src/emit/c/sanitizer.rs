//! Runs the tests under AddressSanitizer. Guard pages watch the inputs and the heap, but only a
//! compiler can watch the function's own arrays and its globals.

use pathlode_coverage::view::Place;

use super::check::{Build, Trial};
use super::identifiers::Identifiers;
use super::recipe::{Linking, Recipe, absolute};
use super::{Case, TestFile};
use crate::search::Test;
use crate::subjects::function::input::Input;
use crate::subjects::function::{Failure, Function, Source};

const REPORT_MARK: &str = "ERROR: AddressSanitizer: ";

/// Finds the tests in which the function oversteps an array, and keeps them from being confirmed
/// again. Finds none without the source, or where the compiler has no sanitizer.
pub(crate) fn reject_unsafe_tests(
    function: &mut Function,
    source: &Source,
    identifiers: &Identifiers,
    tests: &[Test<Input>],
) -> Vec<Failure> {
    if !source.is_c_file() || !function.interface.indexes_own_memory || tests.is_empty() {
        return Vec::new();
    }
    let (mut file, is_builtin) = (TestFile::default(), function.is_builtin());
    for (index, test) in tests.iter().enumerate() {
        let case = Case {
            name: format!("test_number_{index}"),
            comment: Vec::new(),
            input: test.input.clone(),
            observation: function.observation(&test.input),
            part: None,
        };
        file.add(&function.interface, &case, is_builtin);
    }
    let trial = Trial {
        compiler: &source.compiler,
        sandboxed: function.execution.sandboxed,
        elsewhere: false,
    };
    let recipe = Recipe {
        included: Some((function.interface.unit.clone(), None)),
        linking: Linking::OneFile,
    };
    let arguments = &|tests: &std::path::Path| recipe.arguments(source, tests, &absolute);
    let build = Build {
        file: "tests.c",
        arguments,
        fatal: &[],
    };
    let flags = [
        "-w",
        "-g",
        "-fsanitize=address",
        "-Wl,--unresolved-symbols=ignore-all",
    ];
    let Ok((_, Some(said))) =
        trial.build_and_run(&build, &file.finish("", &[], identifiers), &flags)
    else {
        return Vec::new();
    };
    let failure = |report: &str| {
        let number = report.split("FAILED test_number_").nth(1)?.lines().next()?;
        let test = tests.get(number.parse::<usize>().ok()?)?;
        let kind = report.split_whitespace().next()?;
        function.rejected.insert(test.input.clone());
        Some(Failure {
            input: test.input.clone(),
            is_hang: false,
            description: format!("makes a {kind}, says AddressSanitizer"),
            stack: stack(report),
        })
    };
    Vec::from_iter(said.text.split(REPORT_MARK).skip(1).filter_map(failure))
}

/// The frames of a report that lie within its test, from lines such as `#0 0x4f in sum /a/b.c:12:5`.
fn stack(report: &str) -> Vec<Place> {
    let is_frame = |line: &&str| line.trim_start().starts_with('#');
    let frames = report.lines().skip_while(|line| !is_frame(line));
    let places = frames.take_while(is_frame).filter_map(|frame| {
        let (function, place) = frame.split_once(" in ")?.1.split_once(' ')?;
        let (mut file, mut line) = place.rsplit_once(':')?;
        if let Some((path, number)) = file
            .rsplit_once(':')
            .filter(|it| it.1.parse::<u32>().is_ok())
        {
            (file, line) = (path, number);
        }
        Some(Place {
            function: function.to_owned(),
            file: file.to_owned(),
            line: line.parse().ok()?,
        })
    });
    let own = places.take_while(|place| !place.function.starts_with("test_number_"));
    own.filter(|place| std::path::Path::new(&place.file).is_file())
        .collect()
}
