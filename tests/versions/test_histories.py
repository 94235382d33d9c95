"""Random edits, builds, kills, overwrites, publishes and pulls, against a model of each version."""

import random
import signal

import numpy as np
import pytest

from image_multilabel import Dataset
from image_multilabel.versions import stored
from tests import killing
from tests.helpers import picture

VERSIONS = ["1.0.0", "2.0.0", "3.0.0"]
SETTINGS = 'name = "pets"\nsplits.fractions.test = 0.3\nlabels.classes = ["cat", "dog"]\n'


class Team:
    """A source and three data_dirs. A version's content is each file's picture and labels."""

    def __init__(self, root, seed):
        self.root, self.chance = root, random.Random(seed)
        self.source = {f"{n}.png": (n, (n % 2, 1)) for n in range(8)}
        self.held = {"mine": {}, "share": {}, "colleague": {}}
        self.split_of_picture = {}
        self.outcomes = set()
        (root / "source").mkdir()

    def edit(self):
        name, new = self.chance.choice(sorted(self.source)), self.chance.getrandbits(32)
        seed, (cat, dog) = self.source[name]
        match self.chance.choice(["add", "relabel", "replace", "rename"]):
            case "add":
                self.source[f"{new}.png"] = new, (cat, 0)
            case "relabel":
                self.source[name] = seed, (1 - cat, dog)
            case "replace":
                self.source[name] = new, (cat, dog)
            case "rename":
                self.source[f"{new}.png"] = self.source.pop(name)

    def build(self):
        version, overwrite = self.chance.choice(VERSIONS), self.chance.random() < 0.4
        self._save_source(version)
        line = ["build", self.root / "source", "--data-dir", self.root / "mine", "--workers", 1]
        self._run([*line, *["--overwrite"] * overwrite], "mine", version, self.source, overwrite)

    def publish(self):
        self._copy("mine", "share", "publish", "--data-dir", "--to")

    def pull(self):
        self._copy("share", "colleague", "pull", "--from", "--data-dir")

    def check(self):
        for place, versions in self.held.items():
            for version in VERSIONS:
                assert self._holds(place, version, versions.get(version)), (place, version)

    def _copy(self, origin, target, command, from_flag, to_flag):
        if self.held[origin]:
            version = self.chance.choice(sorted(self.held[origin]))
            line = [command, f"pets:{version}", from_flag, self.root / origin]
            line += [to_flag, self.root / target]
            self._run(line, target, version, self.held[origin][version], False)

    def _run(self, line, place, version, content, overwrite):
        old = self.held[place].get(version)
        allowed = overwrite or old in (None, content)
        moment = self.chance.randint(1, 70) if self.chance.random() < 0.5 else None
        status = killing.run_until(moment, self.root / place, *line)
        self.outcomes.add(status)
        if status == -signal.SIGKILL:
            # Between the two renames of a swap, the old data waits for the next build.
            if overwrite and old and not (self.root / place / "pets" / version).exists():
                killing.run_until(None, self.root, *line[:-1])
            done = allowed and self._holds(place, version, content)
        else:
            assert status == (0 if allowed else 1), line
            done = allowed
        if done:
            self.held[place][version] = dict(content)

    def _holds(self, place, version, content):
        if content is None or not (self.root / place / "pets" / version).exists():
            return content is None and not (self.root / place / "pets" / version).exists()
        stored.find(f"pets:{version}", self.root / place).verify()
        data = Dataset(f"pets:{version}", self.root / place)
        splits = dict(data.table()[["filename", "split"]].values)
        if splits.keys() != content.keys() or not all(
            np.array_equal(data[name]["image"], picture(seed))
            and tuple(data[name]["labels"]) == labels
            for name, (seed, labels) in content.items()
        ):
            return False
        for name, (seed, _) in content.items():
            assert self.split_of_picture.setdefault(seed, splits[name]) == splits[name]
        return True

    def _save_source(self, version):
        folder = self.root / "source"
        for file in folder.glob("*.png"):
            file.unlink()
        for name, (seed, _) in self.source.items():
            picture(seed).save(folder / name)
        rows = (f"{name},{cat},{dog}\n" for name, (_, (cat, dog)) in self.source.items())
        (folder / "labels.csv").write_text("file,cat,dog\n" + "".join(rows))
        (folder / "dataset.toml").write_text(f'version = "{version}"\n{SETTINGS}')


@pytest.mark.slow
def test_each_version_holds_what_the_model_says(tmp_path):
    team = Team(tmp_path, seed=0)
    for _ in range(60):
        team.chance.choice([team.edit, team.build, team.build, team.publish, team.pull])()
        team.check()
    assert team.outcomes == {0, 1, -signal.SIGKILL}
    assert team.held["colleague"]
