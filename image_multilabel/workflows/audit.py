"""The command `audit`: looks at a built version, writes the page and prints the findings."""

import functools
import json
import os
from pathlib import Path

from etils import epath

from image_multilabel import console, storage
from image_multilabel.audit import duplicates, findings, label_issues, stored_images
from image_multilabel.versions import location
from image_multilabel.versions.stored import Stored
from image_multilabel.views import audit_page, text
from image_multilabel.views.findings import as_json


def objection_to(out: Path) -> str | None:
    """Why the page cannot go there. It is asked first, since an audit may take an hour."""
    if out.suffix.lower() not in (".html", ".htm"):
        return "--out must end in .html"
    if out.exists() and not (out.is_file() and audit_page.may_replace(out)):
        return f"{out} is not the page of an audit, and is not overwritten. Choose another --out"
    return None


def run(
    stored: Stored,
    out: Path,
    labels: bool,
    scores: str | None,
    model: str | None,
    workers: int | None,
    print_json: bool,
) -> None:
    if scores is not None:  # A mistyped name is not to wait for the search.
        with storage.naming(scores):
            storage.size(os.fspath(storage.absolute(scores)))
    out.parent.mkdir(parents=True, exist_ok=True)
    copies = duplicates.find(stored, workers)
    ranked = None
    if labels or scores is not None or model is not None:
        ranked = label_issues.rank(stored, copies, scores, model)
    found = findings.gather(stored, copies, ranked)
    console.warn_all(found.warnings)
    pixels = functools.partial(stored_images.pixels, stored)
    page = audit_page.render(found, pixels, _highest_version(stored))
    with storage.naming(out):
        storage.write_whole(epath.Path(out), page.encode())
    if print_json:
        print(json.dumps(as_json(found), indent=2))
    else:
        print(f"{text.audit(found)}\nWrote {out}")


def _highest_version(stored: Stored) -> str:
    place = stored.location
    built = location.versions_by_config(place.data_dir / place.name, broken_too=True)
    return location.in_order([place.version, *(v for own in built.values() for v in own)])[-1]
