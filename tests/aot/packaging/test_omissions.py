import zipfile

from cubinet._packaging import skbuild
from support import projects


def test_what_a_wheel_lacks_unasked_is_a_warning(tmp_path, monkeypatch, capfd):
    files = ["mylib/_generated.py", "mylib/data/table.bin", "mylib/.cache", "extra/__init__.py"]
    changes = {f"src/{name}": "" for name in files}
    root = projects.write(tmp_path, changes | {".gitignore": "_generated.py\ndata/\n.cache\n*.txt"})
    wheel = tmp_path / "empty.whl"
    with zipfile.ZipFile(wheel, "w") as archive:
        archive.writestr("mylib/__init__.py", "")
    monkeypatch.chdir(root)
    skbuild.Project("wheel").warn_of_omissions(wheel)
    ignored, package = capfd.readouterr().err.splitlines()
    # notes.txt is in wheel.exclude.
    assert "wheel: src/mylib/_generated.py, src/mylib/data/table.bin. In" in ignored
    assert "the package src/extra is not in the wheel" in package
