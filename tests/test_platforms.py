"""What differs on Windows and macOS, as far as it can be tried on Linux."""

import ntpath
import os
import sys
from types import SimpleNamespace

import fsspec
import pytest
from etils import epath

from image_multilabel import SourceError, problems, storage
from image_multilabel.source import scaffold
from image_multilabel.versions.store_folder import StoreFolder

WINDOWS = SimpleNamespace(platform="win32")


@pytest.mark.parametrize(
    ("text", "word"),
    [
        (r"C:\photos\food", r"C:\photos\food"),
        (r"C:\my photos", r'"C:\my photos"'),
        (".\\my photos\\", r'".\my photos\\"'),
        ("cats&dogs", '"cats&dogs"'),
        ("cat,dog", '"cat,dog"'),
        ('5" nails', '"5"" nails"'),
    ],
)
def test_a_command_for_windows_has_double_quotes(monkeypatch, text, word):
    monkeypatch.setattr(problems, "sys", WINDOWS)
    assert problems.shell_word(text) == word


@pytest.mark.parametrize(
    "typed", ["file:///C:/my%20data", "file:/C:/my%20data", "C:/my data", r"C:\my data"]
)
def test_a_drive_letter_is_no_url_scheme_and_no_folder(monkeypatch, typed):
    monkeypatch.setattr(storage, "sys", WINDOWS)
    monkeypatch.setattr(storage, "os", SimpleNamespace(path=ntpath, fspath=os.fspath))
    assert os.fspath(storage.absolute(typed)) == r"C:\my data"


def test_a_label_file_on_another_drive_keeps_its_whole_path(tmp_path, monkeypatch):
    (labels := tmp_path / "labels.csv").touch()
    monkeypatch.setattr(os.path, "relpath", lambda *_: ntpath.relpath(r"D:\a.csv", r"C:\photos"))
    assert scaffold.label_path(str(labels), epath.Path(tmp_path / "photos")) == str(labels)


def test_a_folder_is_known_by_identity_and_not_by_spelling(tmp_path):
    (tmp_path / "data/photos").mkdir(parents=True)
    (tmp_path / "data2").mkdir()
    (tmp_path / "alias").symlink_to(tmp_path / "data")
    assert storage.lies_in(tmp_path / "alias/photos", tmp_path / "data")
    assert storage.lies_in(tmp_path / "data/gone", epath.Path(tmp_path / "alias"))
    assert not storage.lies_in(tmp_path / "data2", tmp_path / "data")


def test_the_files_that_finder_leaves_harm_no_version(shapes_dir, tmp_path, command):
    command("publish", "image_multilabel", "--to", tmp_path, "--data-dir", shapes_dir)
    for folder in (tmp_path, tmp_path / "image_multilabel", tmp_path / "image_multilabel/1.0.0"):
        (folder / ".DS_Store").write_bytes(b"\0\0\0\1Bud1")
    assert "is whole" in command("verify", "image_multilabel", "--data-dir", tmp_path)
    assert "1.0.0" in command("list", "--data-dir", tmp_path)
    command("pull", "image_multilabel", "--from", tmp_path, "--data-dir", tmp_path / "mine")


def test_s3_without_its_extra_gives_the_install_line(monkeypatch):
    monkeypatch.setitem(sys.modules, "s3fs", None)
    monkeypatch.setattr(sys.modules["fsspec.registry"], "registry", {})
    with pytest.raises(ImportError):  # So no request can be made below.
        fsspec.get_filesystem_class("s3")
    with pytest.raises(SourceError, match=r'pip install "\.\[s3\]"'):
        StoreFolder.at("s3://team/datasets")
