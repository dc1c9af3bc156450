"""Writes the table of related words that search ships with.

    python -m benchmarks.make_thesaurus

The words are the whole English words in the vocabulary of all-MiniLM-L6-v2 (sentence-transformers, Apache 2.0). Each
is embedded alone, the forms of a stem are averaged, and each stem keeps its nearest others. Run it again after any
change to how text becomes terms.
"""

import numpy as np
from tokenizers import Tokenizer

from service.index.embedder import unit_length
from service.index.local_model import TOKENIZER, LocalModel, fetch
from service.passages.analysis import term_ids
from service.search.understanding.thesaurus import FULL_CREDIT, TABLE

MODEL = "Xenova/all-MiniLM-L6-v2"
RELATIVES = 20
UNRELATED_BELOW = 0.3  # the cosine at which credit starts


def main() -> None:
    vocabulary = Tokenizer.from_file(fetch(MODEL) / TOKENIZER).compile().get_vocab()
    words = sorted(
        word for word in vocabulary if word.isascii() and word.isalpha() and len(word) > 2 and term_ids(word)
    )
    vectors = LocalModel(MODEL).embed(words, seconds=0)
    terms, term_of_word = np.unique(np.array([term_ids(word)[0] for word in words], np.int32), return_inverse=True)
    meanings = np.zeros((len(terms), vectors.shape[1]), np.float32)
    np.add.at(meanings, term_of_word, unit_length(vectors - vectors.mean(axis=0)))
    meanings = unit_length(meanings)
    related, credit = np.zeros((len(terms), RELATIVES), np.uint16), np.zeros((len(terms), RELATIVES), np.uint8)
    for rows in np.array_split(np.arange(len(terms)), 32):
        cosines = meanings[rows] @ meanings.T
        cosines[np.arange(len(rows)), rows] = 0
        related[rows] = nearest = np.sort(np.argpartition(-cosines, RELATIVES)[:, :RELATIVES])
        share = (np.take_along_axis(cosines, nearest, axis=1) - UNRELATED_BELOW) / (1 - UNRELATED_BELOW)
        credit[rows] = (share * FULL_CREDIT).clip(0, FULL_CREDIT - 1)
    np.savez_compressed(TABLE, terms=terms, related=related, credit=credit)
    print(f"{TABLE}: {len(terms):,} stems, {TABLE.stat().st_size:,} bytes")


if __name__ == "__main__":
    main()
