"""Excel workbooks: a table for each visible sheet."""

import io
import re
import zipfile
import zlib

import python_calamine as calamine

from image_multilabel import limits
from image_multilabel.problems import SourceError
from image_multilabel.source.labelling import LabelFile, past_limit
from image_multilabel.source.tables import header, table
from image_multilabel.source.tables.header import IsKey
from image_multilabel.source.tables.table import Table

_CELL_REFERENCE = re.compile(rb'\br="([A-Z]{1,3})(\d+)"')


def read(file: LabelFile, is_key: IsKey, encoding: str | None) -> list[Table]:
    data = file.read()
    try:
        if zipfile.is_zipfile(io.BytesIO(data)):
            _check_size(file.name, zipfile.ZipFile(io.BytesIO(data)))
        workbook = calamine.CalamineWorkbook.from_filelike(io.BytesIO(data))
        visible = calamine.SheetVisibleEnum.Visible
        sheets = [sheet.name for sheet in workbook.sheets_metadata if sheet.visible == visible]
        return [
            _read_sheet(workbook, file.name, sheet, len(sheets) > 1, is_key) for sheet in sheets
        ]
    except (calamine.CalamineError, zipfile.BadZipFile, zlib.error) as error:
        raise SourceError.of(
            "bad label file",
            file.name,
            f"it cannot be read as a workbook: {error}",
            "Save it again without a password, or as CSV.",
        ) from None


def _read_sheet(
    workbook: calamine.CalamineWorkbook, file: str, sheet: str, several: bool, is_key: IsKey
) -> Table:
    rows = workbook.get_sheet_by_name(sheet).to_python(skip_empty_area=False)
    lines = ((number, list(map(table.as_text, row))) for number, row in enumerate(rows, 1))
    if several:
        return header.gather(f"{file}[{sheet}]", lines, is_key, sheet=sheet)
    return header.gather(file, lines, is_key)


def _check_size(file: str, archive: zipfile.ZipFile) -> None:
    """A sheet is loaded as a full rectangle, so one far-off cell could take all memory."""
    if (size := sum(part.file_size for part in archive.infolist())) > limits.FILE_BYTES:
        raise past_limit(file, f"{size:,} bytes once unpacked", limits.FILE_BYTES)
    for name in archive.namelist():
        if "worksheets/" not in name:
            continue
        rows = columns = 0
        with archive.open(name) as sheet:
            while block := sheet.read(2**22):
                if references := _CELL_REFERENCE.findall(block):
                    rows = max(rows, int(references[-1][1]))
                    columns = max(columns, *map(_column_number, {ref[0] for ref in references}))
        if rows * columns > limits.SHEET_CELLS:
            raise past_limit(
                file, f"a sheet that spans {rows * columns:,} cells", limits.SHEET_CELLS
            )


def _column_number(letters: bytes) -> int:
    return sum((letter - ord("A") + 1) * 26**place for place, letter in enumerate(letters[::-1]))
