"""A version means one thing: compares a source with what was built before."""

import os
from dataclasses import replace

from etils import epath

from image_multilabel import console, storage
from image_multilabel.format import manifest
from image_multilabel.problems import SourceError, count, listing
from image_multilabel.settings import toml_value
from image_multilabel.versions import diff, fingerprint, stored
from image_multilabel.versions.stored import Stored
from image_multilabel.writing import examination
from image_multilabel.writing.survey import Survey
from image_multilabel.writing.workers import Runner


def refuse_source_in_target(found: Survey, target: epath.Path) -> None:
    """The target is replaced whole, so nothing that was read may lie in it."""
    real = os.fspath if storage.is_remote(target) else os.path.realpath
    folders = {example.path.rpartition("/")[0] for example in found.plan.examples}
    inside = f"{real(target)}/"
    for path in (found.source.folder, *found.plan.label_files.values(), *folders):
        if f"{real(path)}/".startswith(inside):
            cause = "the dataset would go here, and the source lies in this folder"
            raise SourceError.of("bad path", target, cause, "Choose another data_dir.")


def refuse_change(found: Survey, built: Stored, runner: Runner) -> None:
    """Raises unless the hashed survey would give the data that is there."""
    settings, plan = found.source.settings, found.plan
    if settings.on_error == "skip" or not all(found.digests.values()):
        # A file that cannot be used is no change. Only those that are not stored can be such.
        known = {bytes.fromhex(digest) for (digest,) in manifest.rows(built.manifest, "sha256")}
        new = [example for example in plan.examples if found.digests[example.filename] not in known]
        unreadable = examination.examine(found, new, runner).unreadable
        if unreadable and settings.on_error == "fail":
            raise SourceError(unreadable)
        gone = {problem.image for problem in unreadable}
        plan = replace(plan, examples=[e for e in plan.examples if e.filename not in gone])
    if (
        fingerprint.digest(fingerprint.of_plan(plan, found.digests, settings))
        == built.metadata["fingerprint"]
    ):
        return

    difference = diff.compare(
        fingerprint.of_stored(built), fingerprint.of_plan(plan, found.digests, settings)
    )
    changes = [f"{title} ({listing(lines, 2)})" for title, lines in difference.sections().items()]
    major = stored.numbers(stored.versions_in(built.path.parent)[-1])[0] + 1
    raise SourceError.of(
        "version taken",
        built.full_name,
        f"this version is already built, from other data: {'; '.join(changes)}",
        f'Changed data is a new major version. Write in dataset.toml: version = "{major}.0.0"  '
        "(If nobody has used this version, --overwrite replaces it.)",
    )


def warn_of_moves(home: epath.Path, found: Survey) -> None:
    settings, plan = found.source.settings, found.plan
    lower = [
        v for v in stored.versions_in(home) if stored.numbers(v) < stored.numbers(settings.version)
    ]
    if not lower:
        return
    try:
        earlier = Stored(home / lower[-1])
        before, strays = earlier.class_names, _in_another_split(found, earlier)
    except SourceError:  # Told of when it was passed over for reuse.
        return
    if strays:
        hint = " Is splits.lock missing?" if settings.splits.fractions else ""
        console.warn(
            f"the split of {count(len(strays), 'image')} is not that of {lower[-1]}, so the scores "
            f"of the two cannot be compared: {listing(strays)}.{hint}"
        )
    if moved := diff.moved_classes(before, plan.class_names):
        steps = listing(f"{change['name']} {change['old']} -> {change['new']}" for change in moved)
        order = list(dict.fromkeys([*before, *plan.class_names]))
        line = f": classes = {toml_value(order)}" if len(order) <= 50 else ""
        console.warn(
            f"classes have another index than in {lower[-1]}, so a model trained on that will "
            f"mix them up: {steps}. To keep the order, set `classes` under [labels]{line}"
        )


def _in_another_split(found: Survey, earlier: Stored) -> list[str]:
    """An image is known by its content where that has been hashed, and else by its name."""
    by_name: dict[str, str] = dict(manifest.rows(earlier.manifest, "filename", "split"))
    placed = set(manifest.rows(earlier.manifest, "sha256", "split")) if found.digests else set()
    known = {digest for digest, _ in placed}

    def has_moved(name: str, split: str) -> bool:
        if (digest := found.digests.get(name, b"").hex()) in known:
            return (digest, split) not in placed
        return by_name.get(name, split) != split

    return [e.filename for e in found.plan.examples if has_moved(e.filename, e.split)]
