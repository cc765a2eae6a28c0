"""`cubinet inspect`, and the reading of wheels."""

import json
import struct
import tracemalloc
import zipfile
from pathlib import Path

import hypothesis
import pytest
from hypothesis import strategies as st

from cubinet import _cli
from cubinet._inspect import summary, wheel_reader
from cubinet._support.errors import BuildError
from cubinet_runtime import Bundle
from support import projects
from support.projects import EXTENSION, files_of, repack

# Written by cubinet 0.1.0 with CUDA 12.9. Never regenerate it: it stands for wheels in the field.
FORMAT_1 = Path(__file__).with_name("format-1.bundle")


@pytest.fixture
def inspect(capsys):
    def inspect(*arguments):
        _cli.main(["inspect", *map(str, arguments)])
        return capsys.readouterr().out

    return inspect


@pytest.fixture
def refusal(inspect, capsys):
    def refusal(*arguments):
        with pytest.raises(SystemExit) as stop:
            inspect(*arguments)
        out, error = capsys.readouterr()
        assert stop.value.code and not out
        return error

    return refusal


def variant_in(text):
    (module,) = json.loads(text)["modules"]
    return module["kernels"]["axpy"]["signatures"][0]["variants"][-1]


def edited(wheel, directory, old, new):
    extension = files_of(wheel)[EXTENSION]
    assert old in extension
    return repack(wheel, directory, {EXTENSION: extension.replace(old, new)})


def test_it_lists_kernels_images_and_resources(wheel, inspect):
    cubin, ptx, cpu = variant_in(inspect(wheel, "--json"))["images"]
    assert [cubin["architecture"], ptx["architecture"], cpu["architecture"]] == [
        "sm_80", "compute_80", "cpu"
    ]  # fmt: skip
    oldest = {12: "CUDA 12.0 (driver 525)", 13: "CUDA 13.0 (driver 580)"}[cubin["cuda"][0]]
    assert ptx["oldest_driver"]["cuda"] == "{}.{}".format(*ptx["cuda"])
    lines = [" ".join(line.split()) for line in inspect(wheel).splitlines()]
    registers = cubin["resources"]["registers"]
    for line in (
        f"Oldest driver: {oldest}",
        "Kernel axpy(a, x, y), from device/blas.py:9",
        "Captured SHIFT = 10",
        "(float32, float32[::1], float32[::1])",
        f"sm_80 {cubin['size'] / 1000:.1f} kB {registers} 0 0 0 1024 {oldest}",
    ):
        assert line in lines


@pytest.mark.parametrize(
    ("machine", "image", "text"),
    [
        ("--gpu sm_86 --driver 13.0", "sm_80", "Runs sm_80: it is the newest cubin that sm_86"),
        ("--gpu 8.0 --driver 580.65.06", "sm_80", "a driver for CUDA 13.0 (driver 580)"),
        ("--gpu SM_90", "compute_80", "not sm_80: it runs only on compute capability 8.x"),
        ("--gpu sm_90 --driver 12.4", None, "not compute_80: it needs a driver for CUDA 1"),
        ("--gpu sm_80 --driver 470", None, "Cannot run"),
        ("--gpu 70", None, "not sm_80: it needs sm_80 or newer"),
    ],
)
def test_it_says_what_a_machine_would_run(wheel, inspect, machine, image, text):
    assert variant_in(inspect(wheel, "--json", *machine.split()))["choice"]["image"] == image
    assert text in inspect(wheel, *machine.split())


def test_it_heeds_the_loaders_variable(wheel, inspect, monkeypatch):
    monkeypatch.setenv("CUBINET_NO_JIT", "1")
    assert "CUBINET_NO_JIT refuses PTX" in inspect(wheel, "--gpu", "sm_90")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--gpu H100", "must be one GPU"),
        ("--gpu cpu", "must be one GPU"),
        ("--gpu 80,90", "must be one GPU"),
        ("--gpu 80 --driver new", "must look like 12.4"),
        ("--driver 12.4", "--driver goes with --gpu"),
    ],
)
def test_a_wrong_machine_is_refused(wheel, refusal, options, message):
    assert message in refusal(wheel, *options.split())


def test_it_runs_none_of_the_wheel_and_prints_no_control_characters(wheel, tmp_path, inspect):
    extension = files_of(wheel)[EXTENSION].replace(
        b'"file":"device/blas.py', b'"file":"\\u001b[2J\\n.py'
    )
    changes = {EXTENSION: extension, "mylib/__init__.py": b"raise SystemExit"}
    assert "from \\x1b[2J\\n.py:9" in inspect(repack(wheel, tmp_path, changes))


def test_what_is_not_a_wheel_of_ours_is_refused(wheel, tmp_path, refusal):
    assert "no such file" in refusal(tmp_path / "absent.whl")
    assert "not a file" in refusal(tmp_path)
    (tmp_path / "half.whl").write_bytes(wheel.read_bytes()[:50_000])
    assert "truncated" in refusal(tmp_path / "half.whl")
    for changes, message in (
        ({"mylib-1.0.dist-info/WHEEL": None}, "a ZIP file, but not a wheel"),
        ({EXTENSION: None}, "no module that cubinet built"),
        ({EXTENSION: b"MZ"}, "its extension is truncated or damaged"),
        ({EXTENSION: files_of(wheel)[EXTENSION][:-2000]}, "its extension is truncated or damaged"),
    ):
        assert message in refusal(repack(wheel, tmp_path, changes))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (b"CUBINET\0\1\0", b"CUBINET\0\2\0", "has manifest format 2"),
        (b".cubinet\0", b".foreign\0", "holds no cubinet bundle"),
        (b'"captured"', b'"released"', "the manifest is damaged"),
        (b".nv.info.", b".NV.INFO.", "the sm_80 image of axpy"),
    ],
)
def test_a_bundle_that_is_newer_or_damaged_is_refused(wheel, tmp_path, refusal, old, new, message):
    assert message in refusal(edited(wheel, tmp_path, old, new))


def test_millions_of_files_are_refused_before_their_list_is_read(tmp_path, refusal):
    size = 2**27
    with open(tmp_path / "many.whl", "wb") as file:
        file.seek(size)
        file.write(struct.pack("<4s4H2LH", b"PK\5\6", 0, 0, 0xFFFF, 0xFFFF, size, 0, 0))
    assert "100,000 files" in refusal(tmp_path / "many.whl")


def test_a_large_extension_is_not_held_in_memory(wheel, tmp_path):
    size = 100 << 20
    padded = repack(wheel, tmp_path, {EXTENSION: files_of(wheel)[EXTENSION] + bytes(size)})
    tracemalloc.start()
    try:
        assert "axpy" in wheel_reader.read(padded).modules["mylib._kernels"]["kernels"]
        assert tracemalloc.get_traced_memory()[1] < size / 2
    finally:
        tracemalloc.stop()


def test_a_wheel_past_the_limit_is_refused_unread(wheel, tmp_path, refusal):
    contents = bytearray(wheel.read_bytes())
    with zipfile.ZipFile(wheel) as archive:
        struct.pack_into("<I", contents, archive.start_dir + 24, 2**30)  # the first file's size
    (tmp_path / "large.whl").write_bytes(contents)
    assert "The limit is 1 GiB" in refusal(tmp_path / "large.whl")


@hypothesis.settings(max_examples=60)
@hypothesis.given(data=st.data())
def test_damage_anywhere_is_an_error_of_ours_or_harmless(wheel, tmp_path_factory, data):
    def damaged(contents, *spans):
        start, end = data.draw(st.sampled_from(spans))
        place = data.draw(st.integers(start, end - 1))
        return (
            contents[:place] + data.draw(st.binary(min_size=1, max_size=1)) + contents[place + 1 :]
        )

    folder = tmp_path_factory.mktemp("damaged")
    if data.draw(st.booleans()):
        whole = wheel.read_bytes()
        path = folder / wheel.name
        path.write_bytes(damaged(whole, (0, len(whole)), (len(whole) - 4000, len(whole))))
    else:
        whole = files_of(wheel)[EXTENSION]
        index = whole.index(b"CUBINET\0\1")
        spans = (0, 64), (index, index + 500), (len(whole) - 2000, len(whole))
        path = repack(wheel, folder, {EXTENSION: damaged(whole, *spans)})
    try:
        assert wheel_reader.read(path).modules
    except BuildError as error:
        assert str(path) in str(error)


def test_a_bundle_of_format_1_stays_readable(tmp_path):
    data = FORMAT_1.read_bytes()
    manifest = wheel_reader.open_bundle(data)
    wheel = wheel_reader.Wheel(FORMAT_1, [], {}, {"old": manifest}, {}, (2022, 1, 1, 0, 0, 0))
    report = summary.report(wheel, summary.Machine((8, 6), (12, 4), no_jit=False))
    variant = variant_in(json.dumps(report))
    assert variant["choice"]["image"] == "sm_80"
    assert report["modules"][0]["oldest_driver"] == {"cuda": "12.0", "driver": 525}
    assert Bundle(data).image(variant["images"][0])[:4] == b"\x7fELF"


def test_compile_writes_the_wheels_images_and_removes_only_its_own(wheel, tmp_path):
    folder = tmp_path / "out/mylib._kernels"
    folder.mkdir(parents=True)
    old = wheel_reader.open_bundle(FORMAT_1.read_bytes())
    variant = old["kernels"]["axpy"]["signatures"][0]["variants"][0]
    variant["entry"] = "gone"
    (folder / "manifest.json").write_text(json.dumps(old))
    for name in ("gone.sm_80.cubin", "mine.sm_80.cubin"):
        (folder / name).touch()
    _cli.main(["compile", str(projects.write(tmp_path)), "--out", str(tmp_path / "out")])
    assert not (folder / "gone.sm_80.cubin").exists()
    assert (folder / "mine.sm_80.cubin").exists()
    for pattern in ("axpy*.sm_80.cubin", "axpy*.compute_80.ptx"):
        (path,) = folder.glob(pattern)
        assert path.read_bytes() in files_of(wheel)[EXTENSION]
