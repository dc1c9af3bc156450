"""A sentence model in ONNX form, from the Hugging Face hub or a folder, run in this process."""

import json
import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import numpy as np
from tokenizers import Tokenizer, Truncation

from service.foundation.settings import DEFAULT_LOCAL_MODEL
from service.index.embedder import NoEmbedder, Vectors, unit_length
from service.index.gist import gist

# Both would otherwise report usage to their makers; onnxruntime reads its switch on import.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"

# Stored vectors match only the weights that made them, and a model's main branch can change.
REVISIONS = {DEFAULT_LOCAL_MODEL: "751bff37182d3f1213fa05d7196b954e230abad9"}
WEIGHTS = ("onnx/model_quantized.onnx", "onnx/model.onnx", "model_quantized.onnx", "model.onnx")  # best first
TOKENIZER = "tokenizer.json"
POOLING = "1_Pooling/config.json"
MAX_TOKENS = 256
THREADS = min(os.cpu_count() or 1, 8)


def find_on_disk(name: str) -> Path | None:
    """The model's folder, if it needs no download. The hub is not asked."""
    if Path(name).is_absolute():
        return Path(name)
    from huggingface_hub import try_to_load_from_cache

    with suppress(OSError, ValueError):  # of an unreadable cache or a malformed name, which `fetch` then reports
        tokenizer = try_to_load_from_cache(name, TOKENIZER, revision=REVISIONS.get(name))
        if isinstance(tokenizer, str) and _weights_in(Path(tokenizer).parent):
            return Path(tokenizer).parent
    return None


def fetch(name: str) -> Path:
    """Return the model's folder, downloading it if need be."""
    if folder := find_on_disk(name):
        return folder
    from huggingface_hub import list_repo_files, snapshot_download

    revision = REVISIONS.get(name)
    try:
        offered = list_repo_files(name, revision=revision)
        weights = [path for path in WEIGHTS if path in offered][:1]
        return Path(snapshot_download(name, revision=revision, allow_patterns=[*weights, TOKENIZER, POOLING]))
    except Exception as error:
        # The hub's client raises its own errors, its HTTP library's and the file system's.
        raise NoEmbedder(f"The model {name} can't be downloaded ({type(error).__name__}).") from error


def _weights_in(folder: Path) -> Path | None:
    return next((folder / path for path in WEIGHTS if (folder / path).is_file()), None)


class LocalModel:
    largest_batch = 1024

    def __init__(self, name: str) -> None:
        import onnxruntime

        folder = fetch(name)
        if not (weights := _weights_in(folder)):
            raise NoEmbedder(f"The model {name} has no ONNX file ({', '.join(WEIGHTS)}).")
        options = onnxruntime.SessionOptions()
        # Several texts at once, on a thread each, is faster than several threads on one text.
        options.intra_op_num_threads = 1
        try:
            self._session = onnxruntime.InferenceSession(weights, options, providers=["CPUExecutionProvider"])
            self._tokenizer = Tokenizer.from_file(folder / TOKENIZER).compile()
        except Exception as error:
            raise NoEmbedder(f"The model {name} can't be loaded ({type(error).__name__}).") from error
        self._inputs = [wanted.name for wanted in self._session.get_inputs()]
        self._output = [self._session.get_outputs()[0].name]
        pooling = json.loads((folder / POOLING).read_bytes()) if (folder / POOLING).is_file() else {}
        self._averaged_tokens = slice(1) if pooling.get("pooling_mode_cls_token") else slice(None)
        # Only the default model is known to do as well on a gist as on the whole text.
        self._shorten = gist if name == DEFAULT_LOCAL_MODEL else str
        self._threads = ThreadPoolExecutor(THREADS, thread_name_prefix="embed")

    def embed(self, texts: Sequence[str], *, seconds: float) -> Vectors:
        # Each text runs alone. A batch would spend time on padding, and a quantised model would give a text a slightly
        # different vector in each batch.
        each = map if len(texts) == 1 else self._threads.map
        return unit_length(np.stack(list(each(self._embed_one, texts))))

    def _embed_one(self, text: str) -> Vectors:
        tokens = self._tokenizer.encode(self._shorten(text), padding=None, truncation=Truncation(MAX_TOKENS))
        ids = np.array([tokens.ids], np.int64)
        feed = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        ((output,),) = self._session.run(self._output, {name: feed[name] for name in self._inputs})
        vector: Vectors = np.atleast_2d(output)[self._averaged_tokens].mean(axis=0)
        return vector
