"""`generate` beside AFL++ with cmplog: one core, the same seed, and fixed arguments."""

import json
import statistics
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from fuzzing.contenders import Campaign, afl, pathlode, seed_alone
from fuzzing.subjects import Subject
from harness import print_table

LONG_RUN = 10
"""The peer's first run goes on for so many times as long."""
BUILDS = ("O0", "O2")


@dataclass(frozen=True)
class Contest:
    seconds: int
    runs: int
    kept: Path | None
    """A folder with the results so far, so that the hours of a contest can be taken in parts."""

    def campaigns(self, name: str, run: Callable[[], list[Campaign]]) -> list[Campaign]:
        if not self.kept:
            return run()
        path = self.kept / f"{name}-{self.seconds}s.json"
        if not path.exists():
            results = json.dumps([asdict(campaign) for campaign in run()])
            self.kept.mkdir(parents=True, exist_ok=True)
            path.write_text(results)
        return [Campaign(**fields) for fields in json.loads(path.read_text())]

    def peer(self, subject: Subject, seed: int) -> list[Campaign]:
        """What it has in time, and for the first seed also what it has after its long run."""
        end, early = (self.seconds * LONG_RUN, self.seconds) if seed == 1 else (self.seconds, None)
        return self.campaigns(f"{subject.name}-afl-{seed}", lambda: afl(subject, end, seed, early))

    def ours(self, subject: Subject, build: str, seed: int) -> Campaign:
        def run() -> list[Campaign]:
            return [pathlode(replace(subject, build=build), self.seconds, seed)]

        return self.campaigns(f"{subject.name}-{build}-{seed}", run)[0]

    def coverage(self, subjects: Sequence[Subject]) -> None:
        rows: list[list[str | int | float]] = []
        ratios: dict[str, list[float]] = {build: [] for build in BUILDS}
        for subject in subjects:
            # The contenders take turns, so that a change in the machine's load hits all alike.
            turns = [
                (self.peer(subject, seed), {it: self.ours(subject, it, seed) for it in BUILDS})
                for seed in range(1, self.runs + 1)
            ]
            results = {"AFL++": [peer[0] for peer, _ in turns], "AFL++, long": turns[0][0][1:]}
            results |= {build: [ours[build] for _, ours in turns] for build in BUILDS}
            label = f"{subject.label} ({seed_alone(subject)})"
            for name, campaigns in results.items():
                run = median_run(campaigns)
                ratio = run.outcomes / median_run(results["AFL++"]).outcomes
                ratios.get(name, []).append(ratio)
                each = " ".join(str(campaign.outcomes) for campaign in campaigns)
                costs = [run.runs_a_second, run.tests, run.seconds]
                rows.append([label, name, run.outcomes, each, ratio, *costs])
        columns = ["program (seed alone)", "tool", "outcomes", "each run", "ratio"]
        title = f"Branch outcomes after {self.seconds} s, median of {self.runs}"
        print_table(title, [*columns, "runs/s", "tests", "seconds in all"], rows)
        means = [[build, statistics.geometric_mean(each)] for build, each in ratios.items()]
        print_table("Geometric mean of the ratios to AFL++", ["build", "ratio"], means)

    def libraries(self, subjects: Sequence[Subject]) -> None:
        rows = []
        for subject in (subject for subject in subjects if subject.has_library):
            shared, static = (
                median_run([self.ours(subject, build, seed + 1) for seed in range(self.runs)])
                for build in ("O0", "static")
            )
            figures = [shared.outcomes, static.outcomes, shared.outcomes / static.outcomes]
            rows.append([subject.label, *figures])
        title = f"Branch outcomes after {self.seconds} s at -O0, median of {self.runs}"
        print_table(title, ["program", "shared library", "linked statically", "ratio"], rows)


def median_run(campaigns: Sequence[Campaign]) -> Campaign:
    return sorted(campaigns, key=lambda campaign: campaign.outcomes)[(len(campaigns) - 1) // 2]
