"""The folder of a build's pieces, which outlives the build unless that succeeds."""

import glob
import os
import uuid
from contextlib import suppress

import filelock
from etils import epath

from image_multilabel import settings, storage
from image_multilabel.versions import staging

_PURPOSE = "pieces"


class PieceFolder:
    """Pieces are named for their recipe, so that no build takes those of another recipe."""

    def __init__(self, path: epath.Path, recipe_id: str) -> None:
        self.path = path
        self._prefix = f"{recipe_id}-"
        path.mkdir(parents=True, exist_ok=True)
        self.inherited = self._drop_unusable()
        """The pieces that a stopped build left."""

    def new_piece(self) -> str:
        return f"{os.fspath(self.path)}/{self._prefix}{uuid.uuid4().hex}"

    def keep_finished(self) -> bool:
        """After a failure: leaves only the finished pieces, and tells whether there are any."""
        with suppress(OSError):  # It must not hide the failure.
            if self._drop_unusable():
                return True
            self.remove()
        return False

    def drop_inherited(self) -> None:
        """Once their images are in new pieces, this makes room for the shards."""
        for piece in self.inherited:
            epath.Path(piece).unlink(missing_ok=True)

    def remove(self) -> None:
        self.path.rmtree(missing_ok=True)

    def _drop_unusable(self) -> list[str]:
        """Deletes half-written pieces and those of other recipes, and returns the rest."""
        usable = []
        # On an object store, a folder exists only once it holds a file.
        for file in sorted(self.path.iterdir()) if self.path.is_dir() else ():
            if file.name.startswith(self._prefix):
                usable.append(os.fspath(file))
            else:
                file.unlink(missing_ok=True)
        return usable


def take_over(target: epath.Path, recipe_id: str) -> PieceFolder:
    """The pieces of the version at `target`, and those of stopped builds of its other versions.

    Call it while `target` is locked.
    """
    own = staging.companion(target, _PURPOSE)
    own.mkdir(parents=True, exist_ok=True)
    # Without locks, as on an object store, a stopped build looks like a running one.
    for other in () if storage.is_remote(target) else _other_versions(target):
        folder = staging.companion(other, _PURPOSE)
        with suppress(filelock.Timeout, OSError), staging.lock(other, wait=False):
            for piece in list(folder.iterdir()):
                piece.rename(own / piece.name)
            folder.rmtree()
    return PieceFolder(own, recipe_id)


def _other_versions(target: epath.Path) -> list[epath.Path]:
    before, _, after = os.fspath(staging.companion(target.parent / "*", _PURPOSE)).rpartition("*")
    paths = glob.glob(f"{glob.escape(before)}*{after}")
    versions = {path[len(before) : -len(after)] for path in paths} - {target.name}
    return [target.parent / v for v in sorted(versions) if settings.VERSION.fullmatch(v)]
