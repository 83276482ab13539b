"""Writes a trained system as a folder that needs no store, recipe or network."""

import ast
import os
import shutil
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from pydantic_core import to_jsonable_python

from benchmark.contracts.upstream import Upstream
from benchmark.export.card import card_facts, model_card
from benchmark.export.choice import Choice, Format, choose
from benchmark.export.folder import CARD, LOCAL_CODE, staging
from benchmark.export.model import DESCRIPTION, ENCODER, FORMAT, EmotionModel, loads_itself
from benchmark.features.predict import HEAD_WEIGHTS, SUMMARY
from benchmark.features.probes import HEAD_PROBE, alike, behaviour, probe_upstream, repeatable
from benchmark.plan.weights import Model, Tuning
from benchmark.plugins import notebook
from benchmark.plugins.paths import with_paths
from benchmark.plugins.plugin import ONLY_READ, Plugin
from benchmark.plugins.registry import Kind, is_file, locate
from benchmark.recipe.finetune_settings import FULL, FinetuneSettings
from benchmark.runner.execute import session
from benchmark.runs.migration import current_options, read_record
from benchmark.runs.record import PluginRecord, TunerRecord
from benchmark.store.entries import Store
from benchmark.support.errors import Damaged, UserError, needs_extra
from benchmark.support.files import files_under, write_json
from benchmark.support.hashing import content_digest, digest
from benchmark.support.source import located, parsed, source_files
from benchmark.training.upstream.prepared import TUNED_WEIGHTS

_REMEDY = "Run the recipe again, then export."
_OUTPUT = "an output"  # what format 2 recorded of an option to whose path a plugin wrote


def write_model(choice: Choice, out: Path, format: Format) -> Path:
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise UserError(f"{out} already exists and is not empty. Choose another --out.")
    try:
        with staging(out) as folder, session() as store:
            facts = card_facts(choice)
            (_fill_with_graph if format == "onnx" else _fill)(folder, choice, facts, store)
            (folder / CARD).write_text(model_card(facts, format), "utf-8")
    except Damaged as error:
        raise UserError(f"{error} {_REMEDY}") from None
    return out


def write_only_model(run: Path, out: Path) -> None:
    """Of a recipe with `export: true`, which has one system and one target."""
    record = read_record(run)
    (upstream,), (strategy,) = record.upstreams, record.strategies
    write_model(choose(run, upstream, strategy, source=None, target=None, seed=None, fold=0), out, "native")


def _fill_with_graph(folder: Path, choice: Choice, facts: dict[str, Any], store: Store) -> None:
    """The graph is traced from the native export, and checked against it."""
    upstream = _as_in_the_run("upstream", choice.upstream.upstream, choice.upstream, store)
    if upstream.load().forward_onnx is Upstream.forward_onnx:
        raise UserError(
            f"The upstream '{upstream.name}' can't be exported to ONNX, since it defines no `forward_onnx`. "
            "Export it without --format onnx."
        )
    with needs_extra("onnx"):
        from benchmark.export.onnx.write import write_graph
    native = folder.with_name("native")
    native.mkdir()
    _fill(native, choice, facts, store)
    write_graph(EmotionModel(native, "cpu", "fp32", trust_code=True), folder)


def _fill(folder: Path, choice: Choice, facts: dict[str, Any], store: Store) -> None:
    trained = choice.trained
    head = trained.heads[choice.seed]
    weights = [f"{trained.model}/weights"] if trained.finetuned else []
    summary = [trained.summary] if trained.summary else []
    whole = all(map(store.has, [head, trained.precision, *weights, *summary, *trained.fingerprints]))
    if not whole or trained.checksums.get(head) not in (None, store.checksum(head, HEAD_WEIGHTS)):
        raise UserError(f"The store at {store.root} no longer has this model. {_REMEDY}")
    upstream = _as_in_the_run("upstream", choice.upstream.upstream, choice.upstream, store)
    downstream = _as_in_the_run("downstream", choice.strategy.downstream, choice.strategy, store)
    revision = str(choice.upstream.revision)
    tuning = _tuning(choice, store)
    model = Model(trained.upstream, upstream.pinned_to(revision), revision, trained.model, tuning)

    (folder / ENCODER).mkdir()
    shutil.copy(store.file(head, HEAD_WEIGHTS), folder)
    if (store.root / head / HEAD_PROBE).exists():
        shutil.copy(store.file(head, HEAD_PROBE), folder)
    if trained.summary:
        shutil.copy(store.file(trained.summary, SUMMARY), folder)
    choice.write_fingerprints(folder, store)
    encoder, tuner = _save_encoder(model, choice, folder, store)
    description = {
        "format": FORMAT,
        "upstream": _bundle(upstream, choice.upstream, folder, store),
        "tuner": tuner,
        "downstream": _bundle(downstream, choice.strategy, folder, store),
        "audio": choice.upstream.audio,
        "precision": store.read(trained.precision),
        "attributes": choice.run.attributes,
        "classes": choice.run.classes,
        "mix": trained.mixes.get(choice.seed),
        "rated": trained.rated,
        "trained_on": choice.trained_on,
        "card": facts,
        "layers": trained.layers,
        "layers_read": trained.layers_read,
        "probe": None if model.built_in else repeatable(behaviour(encoder), behaviour(encoder)),
    }
    # A local plugin may write beside itself, and the probes watch over it.
    local = [folder / name for name in LOCAL_CODE]
    data = [file for file in files_under(folder) if not any(map(file.is_relative_to, local))]
    description["checksums"] = {file.relative_to(folder).as_posix(): content_digest(file) for file in data}
    write_json(folder / DESCRIPTION, description)
    if not (model.built_in and downstream.built_in):
        _try_loading(folder)


def _tuning(choice: Choice, store: Store) -> Tuning | None:
    if not choice.trained.finetuned:
        return None
    recorded = choice.strategy.tuner or TunerRecord(tuner=FULL)
    settings = FinetuneSettings(**{**(choice.upstream.finetune or {}), **recorded.settings})
    tuning = Tuning(_as_in_the_run("tuner", recorded.tuner, recorded, store), settings)
    return tuning.with_seed(choice.seed) if choice.trained.replicate_of else tuning


def _save_encoder(
    model: Model, choice: Choice, folder: Path, store: Store
) -> tuple[Upstream, dict[str, Any] | None]:
    """Returns it, and what model.json says of its tuner. One of ours that doesn't pool leaves no trace."""
    encoder, tuning = model.build(store), model.tuning
    if not tuning or (tuning.tuner.built_in and not tuning.tuner.load().pools()):
        encoder.save(folder / ENCODER)
        return encoder, None
    model.untuned().save(folder / ENCODER)
    shutil.copy(store.file(model.weights_entry, TUNED_WEIGHTS), folder)
    tuner = _bundle(tuning.tuner, choice.strategy.tuner or PluginRecord(), folder, store)
    return encoder, {**tuner, "settings": tuning.settings.model_dump()}


def _as_in_the_run(kind: Kind, name: str, recorded: PluginRecord, store: Store) -> Plugin:
    """Refuses a plugin that has changed. Ours may: each release predicts the same from earlier weights."""
    if notebook.is_reference(name):
        given = name.rpartition(":")[2]
        raise UserError(
            f"The {kind} {given} was given as a class, so it has no file to export. Save it in one, name it "
            f"as file.py:{given}, and run again."
        )
    plugin = Plugin.resolve(kind, name, current_options(name, recorded.options or {}), name)
    if plugin.built_in:
        return plugin
    if recorded.code not in (plugin.code, _code_in_format_1(plugin)):
        raise UserError(
            f"The {kind} {plugin.name}, or code that it imports, was edited after the run. {_REMEDY}"
        )
    for option, content in (recorded.contents or {}).items():
        if plugin.paths(option) and content not in (
            _OUTPUT,
            to_jsonable_python(plugin.contents[option], fallback=str),
        ):
            raise UserError(
                f"What the option '{option}' of {plugin.name} names has changed. {ONLY_READ} {_REMEDY}"
            )
    if recorded.variant and not _as_in_format_2(plugin, recorded.variant, store):
        raise UserError(f"The data or behaviour of the {kind} {plugin.name} has changed. {_REMEDY}")
    return plugin


def _code_in_format_1(plugin: Plugin) -> str:
    reference = locate(plugin.kind, plugin.name)
    hashes = [digest(ast.unparse(parsed(file))) for file in source_files(reference)]
    return digest(reference.rpartition(":")[2], hashes)


def _as_in_format_2(plugin: Plugin, variant: str, store: Store) -> bool:
    """Its runs stored a hash of each file that a plugin had used, and an upstream's probe."""
    records = [store.read(entry) for entry in store.entries_in(variant)]
    for file, content in _files_in_format_2(plugin, variant, store).items():
        if content and content_digest(file) != content:
            return False
    probes = [each["probe"] for each in records if each["probe"]]
    return bool(records) and all(alike(probe_upstream(plugin.build()), probe) for probe in probes)


def _files_in_format_2(plugin: Plugin, variant: str, store: Store) -> dict[Path, str | None]:
    """Each with its hash, unless it is code or the plugin itself keeps it up to date."""
    records = [store.read(entry) for entry in store.entries_in(variant)] if variant else []
    opened, written = ({name for each in records for name in each[how]} for how in ("opened", "written"))
    files = {}
    for each in records:
        folder = source_files(plugin.name)[0].parent if is_file(plugin.name) else Path(each["folder"])
        for name in each["inputs"].keys() - (written - opened):
            if (file := Path(os.path.normpath(folder / name))).is_file():
                files[file] = None if file.suffix == ".py" or name in written else each["inputs"][name]
    return files


def _bundle(plugin: Plugin, recorded: PluginRecord, folder: Path, store: Store) -> dict[str, Any]:
    """Copy in the plugin's local code, and the files that its options name or its run has listed."""
    name = plugin.name
    if is_file(name):
        main = source_files(name)[0]
        for file in *source_files(name), *_files_in_format_2(plugin, recorded.variant, store):
            if file.is_relative_to(main.parent):
                _copy(file, folder / plugin.kind / file.relative_to(main.parent))
        name = f"{plugin.kind}/{main.name}:{name.rpartition(':')[2]}"
    copied: list[Path] = []
    written = [option for option, content in (recorded.contents or {}).items() if content == _OUTPUT]
    outputs = [path for option in written for path in plugin.paths(option)]

    def take_along(path: Path) -> str:
        copied.append(path)
        inside = f"{plugin.kind}-files/{len(copied)}/{path.name}"
        if path.exists() and path not in outputs:
            _copy(path, folder / inside)
        return inside

    options = with_paths(plugin.options, lambda path: path.name)
    named = {key: value for key, value in plugin.options.items() if value != options[key]}
    files = {} if loads_itself(plugin) else with_paths(named, take_along)
    return {"plugin": name, "options": options, "files": files}


def _try_loading(folder: Path) -> None:
    """From another working folder, where a relative path finds nothing."""
    try:
        with TemporaryDirectory() as elsewhere, chdir(elsewhere):
            EmotionModel(folder, "cpu", "fp32", trust_code=True)
    except Exception as error:
        raise UserError(
            "The export would not work as the run did, so nothing was written. A file that a plugin reads "
            "is taken along only if an option of type Path names it, as in `table: Path = "
            f"Path(__file__).with_name('table.csv')`. {_REMEDY} {located(error)}"
        ) from error


def _copy(path: Path, to: Path) -> None:
    to.parent.mkdir(parents=True, exist_ok=True)
    if path.is_dir():
        shutil.copytree(path, to, ignore=shutil.ignore_patterns(".*"))
    else:
        shutil.copy(path, to)
