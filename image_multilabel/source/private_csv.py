"""Python's CSV reader, with a limit on cell length that is ours alone.

`csv.field_size_limit` holds for the whole process. It is kept in the extension module `_csv`,
so a second instance of that module has a limit of its own, which no other code or thread sees.
"""

import importlib.util

from image_multilabel import limits

_spec = importlib.util.find_spec("_csv")
assert _spec and _spec.loader
_instance = importlib.util.module_from_spec(_spec)
_spec.loader.exec_module(_instance)
_instance.field_size_limit(limits.CELL_CHARACTERS)

reader = _instance.reader
Error = _instance.Error
