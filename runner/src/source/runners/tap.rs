//! Judges a stream of the Test Anything Protocol, as Meson does.

use std::sync::LazyLock;

use pathlode_tracer::format::Judgement;
use regex::bytes::Regex;

pub(super) enum Stream {
    Judged(Judgement),
    /// It breaks the protocol or bails out, which not even `should_fail` makes a pass.
    Broken(String),
}

pub(super) fn read(output: &[u8]) -> Stream {
    static TEST: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?-u)^(not )?ok\s*([0-9]+)?[^#]*(?:#\s*((?i)skip|todo\b))?")
            .expect("it is valid")
    });
    static PLAN: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(?-u)^1\.\.([0-9]+)").expect("it is valid"));
    let number = |digits: &[u8]| str::from_utf8(digits).ok()?.parse::<u64>().ok();
    let (mut tests, mut skipped, mut plan) = (0, 0, None);
    let (mut failure, mut breach) = (None, None);
    for line in output.split(|&byte| byte == b'\n') {
        let shown = || String::from_utf8_lossy(line.trim_ascii()).into_owned();
        if let Some(test) = TEST.captures(line) {
            tests += 1;
            if plan.is_some_and(|(_, is_late)| is_late) {
                breach = Some("a test follows the closing plan".to_owned());
            } else if test
                .get(2)
                .is_some_and(|it| number(it.as_bytes()) != Some(tests))
            {
                breach = Some("its tests are numbered out of order".to_owned());
            }
            let directive = test.get(3).map(|it| it.as_bytes()[0].to_ascii_lowercase());
            match (test.get(1).is_none(), directive) {
                (true, Some(b's')) => skipped += 1,
                (true, None) | (false, Some(b't')) => {}
                _ => _ = failure.get_or_insert_with(shown),
            }
        } else if let Some(planned) = PLAN.captures(line) {
            if plan.replace((number(&planned[1]), tests > 0)).is_some() {
                breach = Some("it has two plans".to_owned());
            }
        } else if line.starts_with(b"Bail out!") {
            breach = Some(shown());
        }
    }
    if let Some((Some(planned), _)) = plan.filter(|it| it.0 != Some(tests) && breach.is_none()) {
        breach = Some(format!(
            "it ran {tests} of the {planned} tests that it planned"
        ));
    }
    match (breach, failure) {
        _ if skipped == tests => Stream::Judged(Judgement::skipped("it ran no test")),
        (Some(breach), _) => Stream::Broken(breach),
        (_, failure) => Stream::Judged(failure.map_or_else(Judgement::passed, Judgement::failed)),
    }
}
