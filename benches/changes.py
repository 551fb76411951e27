"""`trace --changed` on real projects: what it misses, what it chooses, and what that costs."""

from edited.deciding import deciding
from edited.following import following
from edited.planting import planted
from harness import main

if __name__ == "__main__":
    main(__doc__, {"planted": planted, "following": following, "deciding": deciding})
