"""The README.md in each dataset's folder."""

import re
from collections.abc import Sequence

from image_multilabel.problems import count, printable
from image_multilabel.versions.summary import Summary
from image_multilabel.views import text

_SHOWN_CLASSES = 1000


def render(summary: Summary) -> str:
    settings = summary.settings
    splits = [
        [split.name, f"{split.examples:,}", text.size(split.size)] for split in summary.splits
    ]
    classes = [
        [str(index), _plain(name), *(f"{number:,}" for number in counts)]
        for index, (name, counts) in enumerate(
            zip(summary.class_names, summary.positives, strict=True)
        )
    ]
    mask = " `label_mask` is 0 where a label is unknown." if summary.has_mask else ""
    parts = [
        f"# {summary.full_name}",
        *text.cap_notice(summary),
        _paragraphs(settings["description"]),
        f"{count(summary.examples, 'image')} ({text.image_shape(summary)}), each with `labels`, a "
        f"multi-hot vector of {count(len(classes), 'class')}.{mask}",
        f"```python\nimport tensorflow_datasets as tfds\n\ndata = {text.load_line(summary)}\n```",
        "## Splits",
        _table(["Split", "Examples", "Size"], splits),
        "## Classes",
        _table(["Index", "Class", *summary.labelled_splits], classes[:_SHOWN_CLASSES]),
        "`metadata.json` lists the rest." if len(classes) > _SHOWN_CLASSES else "",
        "## Provenance",
        f"Fingerprint: `{summary.fingerprint}`",
        f"Skipped: {len(summary.skipped):,}, each with its reason in `skipped.jsonl`. "
        "`manifest.parquet` lists the examples, and `sha256sum -c SHA256SUMS` checks the files.",
    ]
    for key in ("homepage", "license", "citation"):
        if settings[key]:
            parts += [f"## {key.title()}", _paragraphs(settings[key])]
    return "\n\n".join(filter(None, parts)) + "\n"


def _table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, ["---"] * len(header), *rows])


def _paragraphs(content: str) -> str:
    return "\n".join(
        re.sub(r"^([#=+-])", r"\\\1", _plain(line.strip())) for line in content.splitlines()
    )


def _plain(content: str) -> str:
    """Users' text, which must not become markup, a link or HTML."""
    escaped = re.sub(r"([\\`*\[\]|~$]|\b_|_\b)", r"\\\1", printable(content))
    return escaped.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
