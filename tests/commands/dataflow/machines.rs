//! A state machine whose loop has no bound, against a walk over all its configurations.

use std::path::Path;

use crate::support::*;

#[test]
fn each_pair_of_a_state_machine_is_covered_or_proved() {
    let script = "from pathlib import Path; from pairs import machines; machines.SECONDS = 100; \
        print(*machines.judge(7, 12, Path.cwd())[:4])";
    let commands = Path::new(env!("CARGO_BIN_EXE_generate")).parent();
    let printed = Workspace::new()
        .shell(&format!("python3 -B -c '{script}'"))
        .env("PATHLODE_BIN", commands.unwrap())
        .env("PYTHONPATH", repository("benches"))
        .succeeds()
        .stdout;
    let counts = Vec::from_iter(
        printed
            .split_whitespace()
            .map(|it| it.parse::<u32>().unwrap()),
    );
    let [feasible, covered, others, proved] = counts[..] else {
        panic!("{printed}");
    };
    assert!(feasible > 20 && others > 100, "{printed}");
    assert_eq!((covered, proved), (feasible, others));
}
