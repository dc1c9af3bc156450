"""The real agents, against a stand-in for their models. `make agents` runs these, and `make test` does not."""
