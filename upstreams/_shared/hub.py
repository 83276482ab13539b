"""Gets a checkpoint from the Hugging Face hub, which is asked only for what its cache lacks."""

import json
from collections.abc import Sequence
from pathlib import Path

from benchmark import UserError

# In transformers' order of preference. A repository often holds several copies, and one is enough.
_WEIGHTS = (
    "model.safetensors",
    "model.safetensors.index.json",
    "pytorch_model.bin",
    "pytorch_model.bin.index.json",
)
_PREPROCESSORS = ("preprocessor_config.json", "processor_config.json")
HOW_TO_DOWNLOAD = (
    "Run `benchmark download RECIPE` on a machine that is online and shares this one's home folder or caches."
)


class NoSuchFile(UserError):
    """The repository is there, but is not laid out as transformers needs."""


def commit_of(checkpoint: str, revision: str | None, fetch: bool = True) -> str:
    """Without a revision, the commit in the cache if there is one, and otherwise the newest."""
    return config_folder(checkpoint, revision, fetch).name


def config_folder(checkpoint: str, revision: str | None, fetch: bool = True) -> Path:
    """The commit's folder in the cache, which may hold no more than its config.json."""
    if Path(checkpoint).is_absolute() or checkpoint.startswith((".", "~")):
        raise UserError(f"The checkpoint '{checkpoint}' is not a folder. Give the one with config.json.")
    return _first_of(["config.json"], checkpoint, revision, fetch).parent


def snapshot(checkpoint: str, revision: str | None, fetch: bool = True) -> Path:
    """The commit's folder in the cache, with all that loading needs."""
    commit = commit_of(checkpoint, revision, fetch)
    _first_of(_PREPROCESSORS, checkpoint, commit, fetch)
    weights = _first_of(_WEIGHTS, checkpoint, commit, fetch)
    if weights.name.endswith(".index.json"):
        for shard in sorted(set(json.loads(weights.read_text("utf-8"))["weight_map"].values())):
            _first_of([shard], checkpoint, commit, fetch)
    return weights.parent


def _first_of(names: Sequence[str], checkpoint: str, revision: str | None, fetch: bool) -> Path:
    from huggingface_hub import errors, hf_hub_download, try_to_load_from_cache

    try:
        for name in names:
            if isinstance(cached := try_to_load_from_cache(checkpoint, name, revision=revision), str):
                return Path(cached)
        for name in names:
            try:
                return Path(hf_hub_download(checkpoint, name, revision=revision, local_files_only=not fetch))
            except errors.RemoteEntryNotFoundError:
                continue
    except Exception as error:  # the hub's client lets those of its HTTP library through
        raise UserError(f"The checkpoint '{checkpoint}' {_why_not(error, checkpoint, revision)}") from error
    raise NoSuchFile(f"The checkpoint '{checkpoint}' has no {' or '.join(names)}. Give one for transformers.")


def _why_not(error: Exception, checkpoint: str, revision: str | None) -> str:
    from huggingface_hub import errors

    log_in = "log in with `hf auth login`, or set HF_TOKEN"
    match error:
        case errors.GatedRepoError():
            return f"is gated. Accept its terms at https://huggingface.co/{checkpoint}, then {log_in}."
        case errors.RepositoryNotFoundError():
            return f"is neither a folder nor on the hub. Check its name. If it is private, {log_in}."
        case errors.RevisionNotFoundError():
            return f"has no revision '{revision}'. Give a commit, a branch or a tag."
        case errors.LocalEntryNotFoundError():
            return f"is not fully downloaded, and the hub is out of reach. {HOW_TO_DOWNLOAD}"
    return f"can't be downloaded ({in_one_line(error)})."


def in_one_line(error: Exception) -> str:
    first_line = next(iter(str(error).strip().splitlines()), "")
    return f"{type(error).__name__}: {first_line}"
