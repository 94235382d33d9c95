import pytest


@pytest.fixture
def extract(command, tmp_path, build):
    """Extracts and builds, and gives the dataset; with a `status`, what was printed."""

    def extract(*arguments, status=0):
        printed = command("extract", *arguments, "--to", tmp_path / "out", status=status)
        return printed if status else build(tmp_path / "out")

    return extract
