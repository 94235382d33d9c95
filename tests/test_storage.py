import os

from image_multilabel import storage


def test_a_file_that_comes_in_pieces_is_read_whole(tmp_path, monkeypatch):
    (path := tmp_path / "file").write_bytes(data := bytes(range(250)))
    read = os.read
    monkeypatch.setattr(os, "read", lambda descriptor, most: read(descriptor, min(most, 100)))
    assert storage.read(str(path), 250) == data
    assert storage.read(str(path), 249) is None
