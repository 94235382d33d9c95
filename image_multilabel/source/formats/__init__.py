"""The ways in which labels are written down. Each file here reads one into Labellings."""

from typing import Protocol

from image_multilabel.source.formats import coco, label_studio, table, voc
from image_multilabel.source.labelling import Context, LabelFile, LabelsRead


class FileFormat(Protocol):
    def claims(self, file: LabelFile) -> bool: ...

    def read(self, files: list[LabelFile], context: Context) -> LabelsRead: ...


# A file goes to the first format that claims it.
FILE_FORMATS: tuple[FileFormat, ...] = (voc, coco, label_studio, table)
