import codecs
import zipfile

import pytest

from image_multilabel import SourceError
from image_multilabel.source.files.text import decode
from tests.helpers import encoded, labels_of, picture, plan

TEXT = "file,tags\na.jpg,Käfer 猫\n"


@pytest.mark.parametrize("mark", ["", "\ufeff"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"])
def test_unicode_is_read_with_and_without_a_mark(encoding, mark):
    assert decode((mark + TEXT).encode(encoding), "t.csv") == (TEXT, None)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be", "utf-32-be"])
def test_a_mark_beats_the_given_encoding(encoding):
    assert decode(f"\ufeff{TEXT}".encode(encoding), "t.csv", "cp1251") == (TEXT, None)


@pytest.mark.parametrize(
    "encoding", ["cp1252", "latin-1", "Windows-1250", "mac_roman", "utf_16_be"]
)
def test_the_given_encoding_is_used_without_a_warning(encoding):
    assert decode("Käfer".encode(encoding), "t.csv", encoding) == ("Käfer", None)


@pytest.mark.parametrize("data", [b"", codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE])
def test_an_empty_file_is_empty_text(data):
    assert decode(data, "a.txt") == ("", None)


@pytest.mark.parametrize(
    ("data", "given"),
    [
        (b"a\nK\xe4fer", "utf-8"),
        ("a\nKäfer".encode(), "ascii"),
        (b"a\n\x98", "cp1251"),
        (codecs.BOM_UTF8 + b"a\nK\xe4fer", None),
        ("a\n、猫".encode("cp932"), None),
    ],
)
def test_bytes_that_do_not_fit_are_refused_at_their_line(data, given):
    with pytest.raises(SourceError, match=r"t\.csv:2: this is not"):
        decode(data, "t.csv", given)


def test_cp1252_is_read_with_a_warning():
    content, warning = decode("a\nKäfer".encode("cp1252"), "t.csv")
    assert content == "a\nKäfer"
    assert 'encoding = "cp1252" reads "Käfer"' in str(warning)


def zip_with_names(folder, names, encoding):
    """zipfile writes names only in UTF-8, so stand-ins of the same length are replaced."""
    path = folder / "photos.zip"
    stored = {letter * len(n.encode(encoding)): n for letter, n in zip("QZ", names, strict=True)}
    with zipfile.ZipFile(path, "w") as archive:
        for stand_in in stored:
            archive.writestr(f"{stand_in}/1.png", encoded(picture(stand_in)))
    data = path.read_bytes()
    for stand_in, name in stored.items():
        data = data.replace(f"{stand_in}/1".encode(), f"{name}/1".encode(encoding))
    path.write_bytes(data)


def test_zip_names_in_a_code_page_warn_until_it_is_given(tmp_path):
    zip_with_names(tmp_path, ["猫", "犬"], "cp932")
    (warning,) = plan(tmp_path).warnings
    assert warning.file == "photos.zip"
    assert 'encoding = "cp932" reads "猫/1.png"' in warning.remedy
    made = plan(tmp_path, labels={"encoding": "cp932"})
    assert labels_of(made) == {"猫/1.png": ["猫"], "犬/1.png": ["犬"]}
    assert made.warnings == []


@pytest.mark.parametrize("stored_in", ["cp437", "cp1252"])
def test_western_zip_names_are_read_beside_western_tables(tmp_path, stored_in):
    zip_with_names(tmp_path, ["Käfer", "Blüte"], stored_in)
    assert plan(tmp_path, labels={"encoding": "cp1252"}).class_names == ("Blüte", "Käfer")
