"""What each signal is worth. A passage's score is the sum of its signals, each times its weight."""

import json
from pathlib import Path

WEIGHTS_FILE = Path(__file__).with_name("weights.json")  # written by `python -m benchmarks.fit_ranking`
WEIGHTS: dict[str, float] = json.loads(WEIGHTS_FILE.read_bytes())

# A passage's "match" blends how well its words match with how well its meaning does. This is the part of the words.
WORDS_IN_MATCH = 0.5
