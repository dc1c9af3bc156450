"""A second copy of every session's records, in files, from which a lost catalog's sessions can be rebuilt."""
