"""`trace --tests` on real projects: its verdicts and its cost beside the runner's, and `mine`."""

import json
import shutil
from collections import Counter
from pathlib import Path

from harness import Contender, command, in_turns, main, print_table, scratch
from runners.peer import Peer
from runners.projects import HTTPARSE_URI, JANSSON, JOBS, PROJECTS, Project, output


def trace(project: Project, *options: str | Path) -> list[str | Path]:
    return [command("trace"), "--tests", "--quiet", JOBS, *options, "--", *project.command()]


def verdicts() -> None:
    rows = []
    for project in PROJECTS:
        folder = project.build()
        expected = project.verdicts(folder)
        if not expected:
            raise SystemExit(f"{project.name}'s runner reports no tests")
        differing = []
        for options in ([], ["--no-record"]):
            with scratch() as traces:
                runs = json.loads(output(folder, *trace(project, "--json", "-o", traces, *options)))
            found = {run["name"]: run["verdict"] for run in runs["runs"]}
            differing.append(len({name for name, _ in expected.items() ^ found.items()}))
        counts = Counter(expected.values())
        rows.append(
            [project.name, *(counts[it] for it in ("passed", "failed", "skipped")), *differing]
        )
    columns = ["project", "passed", "failed", "skipped", "differ, recorded", "differ, --no-record"]
    print_table("Verdicts beside the runner's", columns, rows)


def cost_of(project: Project) -> list[object]:
    folder = project.build()
    with scratch() as work:
        traces, cache = work / "traces", work / "cache"

        def recording(*emptied: Path) -> Contender:
            def empty() -> None:
                for path in emptied:
                    shutil.rmtree(path, ignore_errors=True)

            return Contender(
                trace(project, "-o", traces),
                folder,
                environment={"XDG_CACHE_HOME": str(cache)},
                prepare=empty,
            )

        contenders = {
            "alone": Contender(project.alone(folder), folder),
            "first": recording(traces, cache),
            "again": recording(traces),
        }
        alone, first, again = (it.seconds for it in in_turns(contenders, project.rounds).values())
        megabytes = sum(path.stat().st_size for path in traces.iterdir()) / 1e6
    peer = Peer(project).seconds_for_each()
    return [project.name, alone, again / alone, first / alone, peer / alone, megabytes]


def cost() -> None:
    columns = ["project", "runner alone, s", "recording", "after a rebuild", "gcov", "traces, MB"]
    print_table("Time, as a ratio to the runner alone", columns, map(cost_of, PROJECTS))


def reduction_of(project: Project) -> list[object]:
    folder, peer = project.build(), Peer(project)
    with scratch() as work:
        output(folder, *trace(project, "-o", work / "traces"))
        output(work, command("mine"), "traces")
        tests = len(list((work / "traces").iterdir()))
        kept = len((work / "mined/kept.txt").read_text().splitlines())
        whole = peer.covered(project.command())
        part = peer.covered(trace(project, "--no-record", "--select", work / "mined/kept.txt"))
    if not all(whole):
        raise SystemExit(f"the tests of {project.name} cover nothing")
    lost = [f"{len(all_ - some)} of {len(all_):,}" for all_, some in zip(whole, part, strict=True)]
    return [project.name, tests, kept, kept / tests, *lost]


def reduction() -> None:
    columns = ["project", "tests", "kept", "share", "lines lost", "branches or regions lost"]
    print_table("What mine keeps", columns, map(reduction_of, [JANSSON, HTTPARSE_URI]))


if __name__ == "__main__":
    main(__doc__, {"verdicts": verdicts, "cost": cost, "reduction": reduction})
