"""Fits the ranker's weights, writes them into the product, and prints cross-validated recall.

    python -m benchmarks.fit_ranking DATA [--home DIR] [--ablate] [--dry-run]

DATA is laid out as `searching/labelled.py` says. The signals come from search's own code, over every passage of a
question's project. The questions about one conversation or history are all in one fold, so each is scored by weights
that never saw it.
"""

import argparse
import json
from dataclasses import dataclass
from itertools import compress
from pathlib import Path
from unittest import mock

import numpy as np
from numpy.typing import NDArray

from benchmarks.harness import runtime_of
from benchmarks.searching.labelled import Hit, LabelledSet, Message, read_sets
from benchmarks.searching.stacks import rank_exhaustively, stack_at
from service.runtime import Runtime
from service.search.gathering.phrases import Phrases
from service.search.scoring.weights import CHOSEN_WEIGHTS, WEIGHTS, WEIGHTS_FILE
from service.search.understanding.query import Query

FOLDS = 4
TOP, FIRST_FEW = 10, 3
DEPTH = 250  # passages kept for each question, best first by the present weights
SHARES = {"locomo": 0.3, "beam": 0.3, "coding": 0.05, "histories": 0.35}  # of the loss
WRONG, PADDING = -1, -2  # any other label is the number of a piece of evidence
RIVALS_ALLOWED = 5  # evidence need not come first, only among the first few
PATIENCE = 0.5  # at 0 the loss is log loss; the nearer to 1, the sooner it gives up on hopeless evidence
SHRINKAGE = 1e-4
STEPS = 300
NEGLIGIBLE = 0.0025  # refitting the other weights moves recall this much, even in a set where the signal never fires

_PASSAGES = "SELECT passages.id, uid, sequence, text FROM passages JOIN sessions ON sessions.id = session_id"


@dataclass(frozen=True)
class Examples:
    """The first axis of each is the question; the second, if any, the passage."""

    signals: NDArray[np.float32]
    labels: NDArray[np.int64]
    evidence_count: NDArray[np.int64]
    set_name: NDArray[np.str_]
    fold: NDArray[np.int64]

    def where(self, chosen: NDArray[np.bool_]) -> "Examples":
        return Examples(*(column[chosen] for column in vars(self).values()))


def collect(
    runtime: Runtime, sets: dict[str, LabelledSet], *, with_vectors: bool, by_fold: list[dict[str, float]] | None = None
) -> tuple[list[str], Examples]:
    """Each question's passages, best first: by the product's weights, or by its fold's if they are given."""
    with runtime.catalog.reading() as db:
        hits = {row["id"]: Hit(Message(row["uid"], row["sequence"]), row["text"]) for row in db.rows(_PASSAGES)}
    examples = []
    for name, labelled in sets.items():
        sources = sorted({question.source for question in labelled.questions})
        for question in labelled.questions:
            fold = sources.index(question.source) % FOLDS
            with mock.patch.dict(WEIGHTS, by_fold[fold] if by_fold else {}):
                ranking = rank_exhaustively(runtime, question.project, question.text, with_vectors=with_vectors)
            phrases, rows = Phrases(Query.parse(question.text)), {}
            for row in ranking.best_first():
                if len(rows) == DEPTH:
                    break
                if phrases.start_in((hit := hits[ranking.candidates.table["id"][row]]).text):
                    rows.setdefault(hit.text, (row, question.evidence_in(hit)))
            signals, labels = np.zeros((DEPTH, len(ranking.names)), np.float32), np.full(DEPTH, PADDING)
            for position, (row, evidence) in enumerate(rows.values()):
                signals[position], labels[position] = ranking.signals[row], WRONG if evidence is None else evidence
            examples.append((signals, labels, question.evidence_count, name, fold))
    return ranking.names, Examples(*map(np.array, zip(*examples, strict=True)))


def fit(examples: Examples, usable: NDArray[np.bool_]) -> NDArray[np.float32]:
    """Raise each piece of evidence's softmax share against the wrong passages, by Adam."""
    share = np.array([SHARES[name] / np.count_nonzero(examples.set_name == name) for name in examples.set_name])
    questions, positions = np.nonzero(examples.labels >= 0)
    # Several passages may hold one piece of evidence, and any of them will do.
    pieces, piece_of = np.unique([questions, examples.labels[questions, positions]], axis=1, return_inverse=True)
    asked_in = pieces[0]
    importance = (share / examples.evidence_count)[asked_in]
    flat = examples.signals.reshape(-1, len(usable))
    weights, speed, scale = np.zeros((3, len(usable)), np.float32)
    for step in range(1, STEPS + 1):
        odds = np.exp(flat @ weights).reshape(examples.labels.shape)
        wrong = odds * (examples.labels == WRONG)
        rivals = wrong.sum(axis=1) + 1e-9
        right = np.bincount(piece_of, odds[questions, positions])
        chance = right / (right + rivals[asked_in] / RIVALS_ALLOWED)
        pull = importance * chance**PATIENCE * (1 - chance)
        slopes = wrong * (np.bincount(asked_in, pull, len(odds)) / rivals).astype(np.float32)[:, None]
        slopes[questions, positions] = -(pull / right)[piece_of] * odds[questions, positions]
        gradient = (slopes.ravel() @ flat + 2 * SHRINKAGE * weights) * usable
        speed, scale = 0.9 * speed + 0.1 * gradient, 0.99 * scale + 0.01 * gradient**2
        weights -= 0.2 * (1 - step / STEPS) * speed / (np.sqrt(scale / (1 - 0.99**step)) + 1e-9)
    return weights


def recall(examples: Examples, labels: NDArray[np.int64], top: int) -> NDArray[np.float64]:
    """In each set. `labels` are those of the examples, in the order that is to be scored."""
    recalls = np.array([len(set(best[best >= 0])) for best in labels[:, :top]]) / examples.evidence_count
    return np.array([recalls[examples.set_name == name].mean() for name in SHARES])


def fit_without_each_fold(examples: Examples, usable: NDArray[np.bool_]) -> NDArray[np.float32]:
    return np.array([fit(examples.where(examples.fold != fold), usable) for fold in range(FOLDS)])


def recall_of_signals(examples: Examples, usable: NDArray[np.bool_]) -> NDArray[np.float64]:
    """Cross-validated, by these signals alone. That is quicker than asking the ranker, and leaves out its rules."""
    scores = np.einsum("qps,qs->qp", examples.signals, fit_without_each_fold(examples, usable)[examples.fold])
    order = np.argsort(-np.where(examples.labels == PADDING, -np.inf, scores))
    return recall(examples, np.take_along_axis(examples.labels, order, axis=1), TOP)


def by_name(names: list[str], weights: NDArray[np.float32]) -> dict[str, float]:
    named = zip(names, weights.tolist(), strict=True)
    return {name: round(weight, 2) for name, weight in named if name not in CHOSEN_WEIGHTS}


def verdict(gains: NDArray[np.float64]) -> str:
    if hurt := [name for name, gain in zip(SHARES, gains, strict=True) if gain < -NEGLIGIBLE]:
        return f"HURTS {', '.join(hurt)}"
    return "helps" if gains.max() > NEGLIGIBLE else "DOES NOT HELP"


def by_set(figures: NDArray[np.float64], sign: str = " ") -> str:
    return "  ".join(f"{name} {figure:{sign}.3f}" for name, figure in zip(SHARES, figures, strict=True))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--home", type=Path, help="keep the indexed data here, and reuse it")
    parser.add_argument("--ablate", action="store_true", help="also say what each signal adds to each set")
    parser.add_argument("--dry-run", action="store_true", help="leave the product's weights as they are")
    options = parser.parse_args()
    sets = read_sets(options.data)
    with stack_at(options.home) as stack:
        for labelled in sets.values():
            labelled.load_into(stack, stack.api())
        runtime = runtime_of(stack)
        names, hybrid = collect(runtime, sets, with_vectors=True)
        every_signal = ~np.isin(names, list(CHOSEN_WEIGHTS))
        by_fold = [by_name(names, weights) for weights in fit_without_each_fold(hybrid, every_signal)]
        print(f"The whole ranker, cross-validated by conversation in {FOLDS} folds")
        for mode in ("hybrid", "lexical_only"):
            _, ranked = collect(runtime, sets, with_vectors=mode == "hybrid", by_fold=by_fold)
            for top in (TOP, FIRST_FEW):
                print(f"{f'{mode}, recall@{top}':<36}{by_set(recall(ranked, ranked.labels, top))}")
    with_all = recall_of_signals(hybrid, every_signal)
    print(f"{f'the fitted signals alone, recall@{TOP}':<36}{by_set(with_all)}")
    for name in compress(names, every_signal) if options.ablate else ():
        gains = with_all - recall_of_signals(hybrid, every_signal & (np.array(names) != name))
        print(f"gain from {name:<26}{by_set(gains, '+')}  {verdict(gains)}", flush=True)
    weights = by_name(names, fit(hybrid, every_signal))
    print(json.dumps(weights))
    if not options.dry_run:
        WEIGHTS_FILE.write_text(json.dumps(weights, indent=2) + "\n")


if __name__ == "__main__":
    main()
