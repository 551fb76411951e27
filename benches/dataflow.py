"""Data-flow testing: agreement with an oracle, real code, the searchers, and faults found."""

from harness import main
from pairs.faults import faults
from pairs.machines import machines
from pairs.papers import papers, single_pairs, test_paths
from pairs.real import ablation, real_code, single_real_pairs
from pairs.soundness import soundness, stateful_soundness

if __name__ == "__main__":
    cases = {
        "papers": papers,
        "single": single_pairs,
        "paths": test_paths,
        "machines": machines,
        "real": real_code,
        "single-real": single_real_pairs,
        "ablation": ablation,
        "faults": faults,
        "soundness": soundness,
        "stateful": stateful_soundness,
    }
    main(__doc__, cases)
