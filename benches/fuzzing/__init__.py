"""The parts of the whole-program benchmark."""

from fuzzing.contenders import Campaign
from fuzzing.picture import plot
from fuzzing.subjects import SUBJECTS, Subject
from fuzzing.trials import planted_crash, soak

__all__ = ["SUBJECTS", "Campaign", "Subject", "planted_crash", "plot", "soak"]
