"""How long a cold `make build` takes, beside that of release 0.1.0."""

import subprocess

from harness import REPOSITORY, Contender, Usage, main, measure, print_table, scratch

RELEASE = "d77d26f"


def cold_build(commit: str) -> Usage:
    """The crates are downloaded before the clock starts."""
    with scratch() as folder:
        archive = subprocess.check_output(["git", "archive", commit], cwd=REPOSITORY)
        subprocess.run(["tar", "-x"], input=archive, cwd=folder, check=True)
        subprocess.run(["cargo", "fetch", "--quiet", "--locked"], cwd=folder, check=True)
        make = ["make", "build", f"CARGO_TARGET_DIR={folder / 'target'}"]
        return measure(Contender(make, cwd=folder))


def cold() -> None:
    then, now = cold_build(RELEASE), cold_build("HEAD")
    rows = [("wall", then.seconds, now.seconds), ("CPU", then.cpu_seconds, now.cpu_seconds)]
    print_table(
        "A cold make build",
        ["seconds", "0.1.0", "HEAD", "ratio"],
        [(name, old, new, new / old) for name, old, new in rows],
    )


if __name__ == "__main__":
    main(__doc__, {"cold": cold})
