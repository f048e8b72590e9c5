import json

import pytest

from lanewise.cli.main import main


class Folder:
    """The working folder of a test, in which `lanewise` runs in this process."""

    def __init__(self, path, capture):
        self.path, self.capture = path, capture

    def write(self, name, text):
        (self.path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return name

    def run(self, *arguments, status=0):
        code = main(list(arguments))
        said = self.capture.readouterr()
        assert code == status, said.err
        return said

    def explain(self, *arguments):
        """Each function's findings, by its name."""
        functions = json.loads(self.run("explain", "--json", *arguments).out)["functions"]
        return {each["name"]: each["findings"] for each in functions}


@pytest.fixture
def folder(tmp_path, capfd, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("LANEWISE_STRICT", "1")
    return Folder(tmp_path, capfd)
