"""What each signal is worth. A passage's score is the sum of its signals, each times its weight."""

import json
from pathlib import Path

WEIGHTS_FILE = Path(__file__).with_name("weights.json")  # written by `python -m benchmarks.fit_ranking`
# The labelled questions hold too few cases of these to fit them. A good hit scores about 15.
CHOSEN_WEIGHTS = {"scripted": -3.0, "output_asked_for": 1.0, "every_word": 5.0}
WEIGHTS: dict[str, float] = json.loads(WEIGHTS_FILE.read_bytes()) | CHOSEN_WEIGHTS

# A passage's "match" blends how well its words match with how well its meaning does. This is the part of the words.
WORDS_IN_MATCH = 0.5
