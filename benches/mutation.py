"""Whether `pathlode mutate` is right and quick, and what `mine` and `generate` gain by it."""

from harness import main
from killers.reduction import reduced_suites
from killers.subjects import papers_subjects
from rebuilding.projects import OTHER_COMPILERS, PROJECTS
from rebuilding.verdicts import against_cargo_mutants, against_rebuilding

if __name__ == "__main__":
    main(
        __doc__,
        {
            "rebuilding": lambda: against_rebuilding(PROJECTS),
            "other-compilers": lambda: against_rebuilding(OTHER_COMPILERS),
            "cargo-mutants": against_cargo_mutants,
            "mine": reduced_suites,
            "generate": papers_subjects,
        },
    )
