//! Tells a project's tests and their framework from the code that they test, by their paths.

use std::path::{Path, PathBuf};

const TEST_FOLDERS: [&str; 9] = [
    "test",
    "tests",
    "testsuite",
    "testsuites",
    "unittest",
    "unittests",
    "unit_test",
    "unit_tests",
    "unit-tests",
];
const FRAMEWORK_FOLDERS: [&str; 10] = [
    "gtest",
    "gmock",
    "googletest",
    "googlemock",
    "catch2",
    "doctest",
    "cmocka",
    "cpputest",
    "munit",
    "mutest",
];
const FRAMEWORK_FILES: [&str; 13] = [
    "catch.hpp",
    "catch_amalgamated.cpp",
    "catch_amalgamated.hpp",
    "doctest.h",
    "gtest.h",
    "acutest.h",
    "greatest.h",
    "minunit.h",
    "unity.c",
    "unity.h",
    "utest.h",
    "gtest-all.cc",
    "gmock-gtest-all.cc",
];

/// Whether a folder of this name holds tests.
pub fn is_test_folder(name: &str) -> bool {
    TEST_FOLDERS
        .iter()
        .any(|known| name.eq_ignore_ascii_case(known))
}

/// Whether the path is that of a file of a known test framework.
pub fn is_framework_file(path: &str) -> bool {
    path.split('/').any(is_framework)
}

/// CMake fetches one into `NAME-src`, and an archive unpacks to `NAME-VERSION`.
fn is_framework(name: &str) -> bool {
    let stem = name
        .split_once('-')
        .filter(|it| it.1 == "src" || it.1.starts_with(|c: char| c.is_ascii_digit()))
        .map_or(name, |it| it.0);
    FRAMEWORK_FOLDERS
        .iter()
        .any(|known| stem.eq_ignore_ascii_case(known))
        || FRAMEWORK_FILES.contains(&name)
}

/// Whether `test`, `tests` or `unittest` is the first or the last word of a file's name.
pub(crate) fn is_named_as_test(path: &str) -> bool {
    let stem = Path::new(path)
        .file_stem()
        .unwrap_or_default()
        .to_string_lossy();
    let words = Vec::from_iter(stem.split(['_', '-', '.']));
    let is_test =
        |word: &&str| is_test_folder(word) || word.ends_with("Test") || word.ends_with("Tests");
    words.first().is_some_and(is_test) || words.last().is_some_and(is_test)
}

/// Whether a pattern for files asks for test code by name.
pub(crate) fn is_asked_for(pattern: &str) -> bool {
    let own_part = std::env::current_dir()
        .ok()
        .and_then(|here| Some(Path::new(pattern).strip_prefix(here).ok()?.to_owned()));
    let pattern = own_part.map_or(pattern.into(), |part| part.to_string_lossy().into_owned());
    pattern
        .split('/')
        .any(|name| is_framework(name) || is_named_as_test(&name.replace('*', "")))
}

/// The tops of the sources of the projects whose tests were recorded.
pub(crate) struct Projects(pub Vec<PathBuf>);

impl Projects {
    /// A folder that a whole project lies in says nothing, whatever its name.
    pub(crate) fn holds_tests_at(&self, path: &Path) -> bool {
        path.ancestors().any(|part| {
            let name = part.file_name().unwrap_or_default().to_string_lossy();
            (is_framework(&name) || part != path && is_test_folder(&name))
                && !self.0.iter().any(|project| project.starts_with(part))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_folders_inside_the_project_make_a_file_test_code() {
        let projects = Projects(vec!["/home/a/tests/lib".into()]);
        let holds = |path: &str| projects.holds_tests_at(path.as_ref());
        assert!(holds("/home/a/tests/lib/Tests/util.h"));
        assert!(holds("/home/a/tests/lib/src/parser/test/a.c"));
        assert!(holds("/tmp/build/_deps/googletest-src/a.cc"));
        assert!(holds("/home/a/tests/lib/third_party/catch.hpp"));
        assert!(!holds("/home/a/tests/lib/src/latest/contest.c"));
        assert!(!holds("/home/a/tests/build/generated.c"));
    }

    #[test]
    fn a_name_is_a_test_s_only_by_a_whole_word() {
        for name in [
            "test.c",
            "a/test_io.c",
            "io-tests.cc",
            "io.test.cpp",
            "IoTest.cpp",
            "io_unittest.cc",
        ] {
            assert!(is_named_as_test(name), "{name}");
        }
        for name in [
            "latest.c",
            "attestation.cc",
            "tests/io.c",
            "run_test_plan.c",
        ] {
            assert!(!is_named_as_test(name), "{name}");
        }
    }
}
