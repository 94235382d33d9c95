"""OpenDocument workbooks, written here as LibreOffice writes them."""

import zipfile

import pytest

from image_multilabel import SourceError
from tests.helpers import labels_of, make_source, plan

NAMESPACES = {
    **{n: f"urn:oasis:names:tc:opendocument:xmlns:{n}:1.0" for n in ("office", "table", "text")},
    "calcext": "urn:org:documentfoundation:names:experimental:calc:xmlns:calcext:1.0",
}
PADDING = '<table:table-cell table:number-columns-repeated="16000"/>'


def cell(text, attributes=""):
    opening = f'<table:table-cell office:value-type="string" {attributes}>'
    return f"{opening}<text:p>{text}</text:p></table:table-cell>"


def row(*cells, times=1):
    opening = f'<table:table-row table:number-rows-repeated="{times}">'
    return f"{opening}{''.join(cells)}{PADDING}</table:table-row>"


def save(source, *rows):
    make_source(source, ["a.jpg", "b.jpg"], {})
    declared = " ".join(f'xmlns:{name}="{urn}"' for name, urn in NAMESPACES.items())
    body = "".join([row(cell("file"), cell("tags")), *rows, row(times=1_000_000)])
    with zipfile.ZipFile(source / "labels.ods", "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        archive.writestr(
            "content.xml",
            f"<office:document-content {declared}><office:body><office:spreadsheet>"
            f'<table:table table:name="Sheet1">{body}</table:table>'
            "</office:spreadsheet></office:body></office:document-content>",
        )


def test_a_merged_cell_counts_in_each_row(source):
    merged = cell("oak", 'table:number-rows-spanned="2"')
    save(source, row(cell("a.jpg"), merged), row(cell("b.jpg"), "<table:covered-table-cell/>"))
    assert labels_of(plan(source)) == {"a.jpg": ["oak"], "b.jpg": ["oak"]}


def test_a_failed_formula_is_no_blank(source):
    failed = cell("#REF!", 'office:string-value="" calcext:value-type="error"')
    save(source, row(cell("a.jpg"), cell("oak")), row(cell("b.jpg"), failed))
    with pytest.raises(SourceError, match=r"labels.ods:3: .*#REF!"):
        plan(source)


def test_a_cell_repeated_past_the_limit_is_refused(source):
    save(source, row(cell("x", 'table:number-columns-repeated="9000"'), times=900_000))
    with pytest.raises(SourceError, match="past the limit"):
        plan(source)
