"""The parts of the ranking model that the shortlist shares with the ranker, so that the two stay in step."""
