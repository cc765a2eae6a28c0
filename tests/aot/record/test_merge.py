"""`cubinet record` adds to pyproject.toml and loses nothing of it."""

import codecs
import tomllib

import pytest

from cubinet._model.uses import Use
from cubinet._record.merge import add_captures, merge

OLD, NEW = "(f4[::1],)", "(float64[::1])"
HEAD = '# Größe\n[project]\nname = "my-lib"  # the name\n'
TAIL = "\n# about ruff\n[tool.ruff]\nline-length = 100 # no newline follows"
MODULE = '[tool.cubinet.modules."mylib._kernels"'
FROM = 'from = "mylib.gpu:fill"'
LAYOUTS = {
    "inline": f'{MODULE}.kernels]\n# fills\nfill = {{ {FROM}, signatures = ["{OLD}"] }}  # hot\n',
    "one string": f'{MODULE}.kernels]\nfill = {{ {FROM}, signatures = "{OLD}" }}\n',
    "a table": f'{MODULE}.kernels.fill]\n{FROM}\nsignatures = [\n  "{OLD}",  # usual\n]\n',
    "dotted": f'{MODULE}]\nkernels.fill.{FROM}\nkernels.fill.signatures = ["{OLD}"]\n',
    "all inline": f'{MODULE}]\nkernels = {{ fill = {{ {FROM}, signatures = ["{OLD}"] }} }}\n',
    "scattered": f'{MODULE}.kernels.fill]\n{FROM}\nsignatures = ["{OLD}"]\n[other]\n{MODULE}]\n',
}


def use(name, origin, signature=NEW, **arguments):
    return Use(name, "gpu.py:1", locator={"from": origin, **arguments}, signature=signature)


def table(path, module="mylib._kernels"):
    document = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    return document["tool"]["cubinet"]["modules"][module]


def kernels(path, module="mylib._kernels"):
    return table(path, module)["kernels"]


def is_within(part, whole):
    remaining = iter(whole)
    return all(byte in remaining for byte in part)


@pytest.mark.parametrize(("mark", "newline"), [(b"", "\n"), (codecs.BOM_UTF8, "\r\n")])
@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
def test_every_byte_stays_in_its_order(tmp_path, layout, mark, newline):
    path = tmp_path / "pyproject.toml"
    before = mark + (HEAD + layout + TAIL).replace("\n", newline).encode()
    path.write_bytes(before)
    uses = [use("fill", "mylib.gpu:fill"), use("größe", "mylib.gpu:größe")]
    assert len(merge(tmp_path, uses, None)) == 2
    after = path.read_bytes()
    assert is_within(before, after)
    assert after.count(b"\n") == after.count(newline.encode())
    assert kernels(path) == {
        "fill": {"from": "mylib.gpu:fill", "signatures": [OLD, NEW]},
        "größe": {"from": "mylib.gpu:größe", "signatures": [NEW]},
    }
    assert merge(tmp_path, uses, None) == []
    assert path.read_bytes() == after


@pytest.mark.parametrize("entry", ["kernels.fill = {{ {} }}", "[{header}.kernels.fill]\n{}\n[x]"])
def test_an_entry_gets_its_first_signature_and_types(tmp_path, entry):
    path = tmp_path / "pyproject.toml"
    path.write_text(f"{MODULE}]\n{entry.format(FROM, header=MODULE[1:])}\n")
    first = use("fill", "mylib.gpu:fill")
    first.types = {"Mode": "mylib:Mode"}
    merge(tmp_path, [first], None)
    assert kernels(path)["fill"] == first.locator | {"signatures": [NEW], "types": first.types}


def test_kernels_of_one_name_get_their_own_entries(tmp_path):
    (tmp_path / "mylib").mkdir()
    (path := tmp_path / "pyproject.toml").write_text(HEAD)
    uses = [use("k", "mylib.a:k"), use("k", "mylib.b:k"), use("cuda", "mylib.a:cuda")]
    uses += [use("k", "mylib.b:make", args=[value]) for value in (1, 1.0, True, 'a"\n\x1b')]
    merge(tmp_path, uses, None)
    found = kernels(path)
    assert list(found) == ["k", "b_k", "a_cuda", "k_2", "k_3", "k_4", "k_5"]
    assert repr([found[f"k_{n}"]["args"] for n in (2, 3, 4, 5)]) == repr(
        [[1], [1.0], [True], ['a"\n\x1b']]
    )


def test_a_link_and_the_files_mode_stay(tmp_path):
    (real := tmp_path / "real.toml").write_text(HEAD)
    real.chmod(0o640)
    (tmp_path / "pyproject.toml").symlink_to(real)
    merge(tmp_path, [use("k", "other:k")], "chosen.name")
    assert list(kernels(real, "chosen.name")) == ["k"]
    assert real.stat().st_mode & 0o777 == 0o640
    assert sorted(path.name for path in tmp_path.iterdir()) == ["pyproject.toml", "real.toml"]


@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
def test_captures_are_added_once(tmp_path, layout):
    path = tmp_path / "pyproject.toml"
    path.write_bytes(before := (HEAD + layout + TAIL).encode())
    folders = [tmp_path / name for name in ("größe 1", "b/c", "größe 1")]
    assert [add_captures(tmp_path, each, "mylib._kernels") for each in folders] == [1, 1, 0]
    assert is_within(before, path.read_bytes())
    assert table(path)["captures"] == ["größe 1", "b/c"]


@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
def test_new_values_take_the_place_of_old_ones(tmp_path, layout):
    path = tmp_path / "pyproject.toml"
    path.write_text(HEAD + layout + TAIL)
    seen = use("fill", "mylib.gpu:fill")
    for values in {"G": "1.62", "config.N": "3"}, {"G": "9.81", "signatures": "1"}:
        seen.values = values
        lines = merge(tmp_path, [seen], None)
        assert table(path)["recorded_values"] == {"fill": values}
    assert lines == ["mylib._kernels.fill freezes G = 9.81, in place of 1.62"]


@pytest.mark.parametrize(
    ("use_of_entry", "module"),
    [('open(f"{entry.stem}.py")', "my_lib_kernels"), ('entry.suffix == ".py"', "my_lib._kernels")],
)
def test_the_module_stays_out_of_a_package_that_reads_all_its_entries(
    tmp_path, use_of_entry, module
):
    (tmp_path / "pyproject.toml").write_text(HEAD)
    (tmp_path / "my_lib").mkdir()
    listing = f"for entry in Path(__file__).parent.iterdir():\n    {use_of_entry}\n"
    (tmp_path / "my_lib/cache.py").write_text(listing)
    merge(tmp_path, [use("fill", "my_lib.gpu:fill")], None)
    assert [*kernels(tmp_path / "pyproject.toml", module)] == ["fill"]
