"""CSV, TSV and whitespace text. Read with `csv`: pandas changes and drops cells in silence."""

import io
import itertools
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress

from image_multilabel import limits
from image_multilabel.problems import SourceError
from image_multilabel.source import private_csv
from image_multilabel.source.files import text
from image_multilabel.source.labelling import LabelFile, past_limit
from image_multilabel.source.tables import header, table
from image_multilabel.source.tables.header import IsKey
from image_multilabel.source.tables.table import Line, Table

_BLOCK_CHARACTERS = 2**15
_SPACES = " "
_DELIMITERS = {",": "commas", "\t": "tabs", ";": "semicolons", "|": "pipes", _SPACES: "spaces"}
_SPACED_CELL = re.compile(r'"([^"]*)"(?!\S)|(\S+)')
_STRAY_QUOTE = 'Close the quote or remove it. A quote inside a quoted cell is written twice: "".'


def read(file: LabelFile, is_key: IsKey, encoding: str | None) -> list[Table]:
    data = file.read()
    encoding = text.detect_encoding(data, file.name, encoding)
    # Counting is quick, and parsing up to the limit is not.
    table.check_shape(file.name, max(data.count(b"\n"), data.count(b"\r")), 1)
    delimiter = _sniff(data, encoding, file.name, is_key)
    if delimiter != _SPACES and (cells := data.count(delimiter.encode())) > limits.TABLE_CELLS:
        raise past_limit(file.name, f"{cells:,} cells", limits.TABLE_CELLS)

    saved_as = "" if encoding.startswith("utf-8") else f", {encoding}"
    made = header.gather(
        file.name,
        _split(lines_of(data, encoding, file.name), delimiter, file.name),
        is_key,
        spaced=delimiter == _SPACES,
        description=f"cells between {_DELIMITERS[delimiter]}{saved_as}",
    )
    _refuse_swallowed_rows(made, delimiter, is_key)
    return [made]


def lines_of(data: bytes, encoding: str, file: str) -> Iterator[str]:
    return itertools.chain.from_iterable(_blocks_of_lines(data, encoding, file))


def _blocks_of_lines(data: bytes, encoding: str, file: str) -> Iterator[list[str]]:
    stream = io.TextIOWrapper(io.BytesIO(data), encoding)
    number = 0
    while block := stream.read(_BLOCK_CHARACTERS):
        *lines, unfinished = block.split("\n")
        yield [line.lstrip("\ufeff") + "\n" for line in lines]
        last = unfinished + stream.readline(limits.LINE_CHARACTERS + 1)
        number += len(lines) + 1
        if len(last) > limits.LINE_CHARACTERS:  # The block's other lines are short.
            raise past_limit(file, "a line of too many characters", limits.LINE_CHARACTERS, number)
        if last:
            yield [last.lstrip("\ufeff")]


def _split(lines: Iterator[str], delimiter: str, file: str) -> Iterator[Line]:
    if delimiter == _SPACES:
        for number, line in enumerate(lines, 1):
            if '"' in line:
                yield number, [quoted or bare for quoted, bare in _SPACED_CELL.findall(line)]
            else:
                yield number, line.split()
        return
    reader = private_csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    number = 1
    try:
        for cells in reader:
            if number > 1 or not "".join(cells).lower().startswith("sep="):  # A hint for Excel.
                yield number, cells
            number = reader.line_num + 1
    except private_csv.Error as error:
        if "field limit" in str(error) and reader.line_num == number:
            raise table.cell_too_long(file, number) from None
        cause = "a quote that opens here is not closed at the end of its cell"
        raise SourceError.of("bad label file", file, cause, _STRAY_QUOTE, number) from None


def _sniff(data: bytes, encoding: str, file: str, is_key: IsKey) -> str:
    """The delimiter that sets the keys apart as cells; failing that, the most regular one."""
    top: list[str] = []
    characters = 0
    for line in lines_of(data, encoding, file):
        if line.strip():
            top.append(line)
            characters += len(line)
        if len(top) == header.SAMPLE_ROWS or (characters > 2**20 and len(top) > 20):
            break

    def merit(delimiter: str) -> tuple[int, bool, bool, float]:
        rows = []
        for line in top:  # Each by itself, so that a stray quote spoils only one.
            with suppress(SourceError):
                rows += [cells for _, cells in _split(iter([line]), delimiter, file)]
        if not rows:
            return 0, False, False, 0
        width, agreeing = Counter(map(len, rows)).most_common(1)[0]
        column = header.best_key_column(rows, is_key)
        keys = sum(is_key(text.tidy(cells[column])) for cells in rows if column < len(cells))
        if delimiter == _SPACES and any(
            mark in cell for row in rows for cell in row[:1] for mark in ",;|"
        ):
            keys = 0  # The last word of "7,room 12" may be an image's name, by chance.
        return keys, width > 1 and delimiter != _SPACES, delimiter != _SPACES, agreeing / len(rows)

    return max(_DELIMITERS, key=merit)


def _refuse_swallowed_rows(made: Table, delimiter: str, is_key: IsKey) -> None:
    """Two stray quotes make valid CSV in which the rows between them are one cell."""
    for column in made.columns:
        for cell in [value for value in column.values if "\n" in value]:
            later = (line.split(delimiter) for line in cell.split("\n")[1:])
            if any(len(cells) > 1 and any(is_key(c.strip()) for c in cells) for cells in later):
                line = made.lines[column.rows_with([cell])[0]]
                cause = "a quote that opens here swallows the rows below it"
                raise SourceError.of("bad label file", made.file, cause, _STRAY_QUOTE, line)
