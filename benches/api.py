"""What `generate --api` makes of eight libraries from their headers alone, beside their peers."""

from harness import main
from libraries.coverage import coverage
from libraries.mutation import mutation_scores

if __name__ == "__main__":
    main(__doc__, {"coverage": coverage, "mutation": mutation_scores})
