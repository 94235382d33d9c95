"""Tells how a text file is encoded, and tidies what people type."""

import codecs
import re
import unicodedata
from collections.abc import Sequence

from image_multilabel.problems import SourceError, quote
from image_multilabel.source.files.tree import IMAGE_ENDINGS

IMAGE_NAME = re.compile(rf"\.({'|'.join(sorted(IMAGE_ENDINGS))})\b", re.IGNORECASE)

_BYTE_ORDER_MARKS = [
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
    (codecs.BOM_UTF8, "utf-8-sig"),
]
# Almost any bytes decode as cp1252. These are the signs that another code page was meant: a
# character that Western text has no use for, a word of accented letters alone, or a symbol
# in the middle of a word.
_NOT_WESTERN = re.compile(
    "[\x81\x8d\x8f\x90\x9dƒ†‡ˆ‰Š‹Ž˜š›žŸ¢¤¥¦¨¬¯¶¸¹¼¾ÐÞðþ÷�]"
    "|[À-ÿ]{4}|(?<![A-Za-zÀ-ÿ])[À-ÿ]{2,}(?![A-Za-zÀ-ÿ])"
    "|[À-ÿ][¡-©¬-¹¿‚„•€™]|[‚„”•…¡£§©±³¿][À-ÿ]|[A-Za-z][‚„“”•¡£§©±³¿][A-Za-z]|[”•][A-Za-z]"
    "|[‚„][^A-Za-z0-9]"
)
_CODE_PAGES = ("cp1250", "cp1251", "cp1252", "cp1254", "cp932", "gbk", "cp949", "cp950")
_INVISIBLE = "\ufeff\u200b\u200e\u200f\x1a"


def detect_encoding(data: bytes, file: str, given: str | None = None) -> str:
    marked = next((name for mark, name in _BYTE_ORDER_MARKS if data.startswith(mark)), None)
    encoding = marked or given or _unmarked_utf_16(data) or "utf-8"
    line = _first_bad_line(data, encoding)
    if line is None:
        return encoding
    if not marked and not given and not _NOT_WESTERN.search(data.decode("cp1252", "replace")):
        return "cp1252"
    raise SourceError.of(
        "bad label file",
        file,
        f"this is not {encoding.upper().removesuffix('-SIG')} text",
        f"Save it as UTF-8, or set `encoding` under [labels] in dataset.toml{_readings(data)}.",
        line,
    )


def tidy(cell: str) -> str:
    if cell.isascii():
        return cell.strip().rstrip("\x1a")
    whole = cell.encode(errors="replace").decode()  # JSON can spell half a character.
    return unicodedata.normalize(
        "NFC", whole.replace("\xa0", " ").strip().strip(_INVISIBLE).strip()
    )


def tidy_all(cells: Sequence[str]) -> list[str]:
    """`tidy` of each cell."""
    joined = "".join(cells)
    only_spaces_to_strip = joined.isascii() and "\x1a" not in joined
    return list(map(str.strip if only_spaces_to_strip else tidy, cells))


def _readings(data: bytes) -> str:
    """A stretch of the text in each likely code page: only its reader can tell the right one."""
    stretch = re.search(rb"[A-Za-z]{0,8}[\x80-\xff][^\r\n]{0,15}", data[: 2**20])
    readings = [
        f'; encoding = "{name}" reads {quote(decoded)}'
        for name in _CODE_PAGES
        if stretch and "�" not in (decoded := stretch[0].decode(name, "replace").rstrip("�"))
    ]
    return "".join(readings)


def _unmarked_utf_16(data: bytes) -> str | None:
    even, odd = data[:4000:2].count(0), data[1:4000:2].count(0)
    if 5 * max(even, odd) > min(len(data), 4000):
        return "utf-16-le" if odd > even else "utf-16-be"
    return None


def _first_bad_line(data: bytes, encoding: str) -> int | None:
    decoder = codecs.getincrementaldecoder(encoding)()
    step = 2**20
    for start in range(0, len(data), step):
        try:
            decoder.decode(data[start : start + step], final=start + step >= len(data))
        except UnicodeError as error:
            end = start + getattr(error, "start", 0)
            return 1 + max(data.count(b"\n", 0, end), data.count(b"\r", 0, end))
    return None
