"""The tuning file: its format, the choices made from timings, and what a build does with them."""

import json
import random
import subprocess
import sys
import tarfile
from dataclasses import replace
from pathlib import Path
from unittest import mock

import pytest

from cubinet import _cli
from cubinet._model import bundle, settings, tuning, tuning_choices
from cubinet._model.tuning import Choice, Entry, Rule, Timing
from cubinet._packaging import additions
from cubinet._pipeline import compilation
from cubinet._support.errors import BuildError
from cubinet._tune import results
from cubinet._tune.catalogue import Item
from cubinet._tune.log import Log, Report, reports_in
from cubinet_runtime import images
from support import native
from support.compiling import compile_project, write_project

SAMPLE = Path(__file__).with_name("format-1.json")
SOURCE = Path(__file__).with_name("samples").joinpath("device_code.py").read_text()
TURNED, JOINED = "axes=1,0,2 block=32,8,1 work=1,1,1", "axes=1,0,2 block=32,8,1 work=4,2,1 wide"


def timing(fill=10**6, count=1, noise=0.0, default=TURNED, **times):
    known = {"turned": TURNED, "joined": JOINED}
    times = {known.get(name, name): time for name, time in ({"general": 500} | times).items()}
    unmapped = [name for name in ("fast_wide", "fast", "general") if name in times]
    return Timing(f"{fill} threads", count, fill, noise, default, unmapped, times)


def winners(*timings):
    choice = tuning_choices.decide(timings)
    return [tuning_choices.winner(choice, each) for each in timings]


def test_a_gain_must_exceed_the_margin_the_noise_and_the_clock():
    assert winners(timing(turned=100, joined=90)) == [JOINED]
    for doubtful in (
        timing(turned=100, joined=98),
        timing(turned=100, joined=90, noise=0.05),
        timing(turned=2.5, joined=2.0),
    ):
        assert tuning_choices.decide([doubtful]) == Choice()


def test_sizes_get_their_own_mappings_and_one_size_is_weighed_by_use():
    small, large = timing(2000, 100, turned=10, joined=20), timing(turned=1000, joined=500)
    assert winners(small, large) == [TURNED, JOINED]
    choice = tuning_choices.decide([small, large])
    assert (len(choice.rules), choice.model) == (1, True)
    assert 2000 < choice.rules[0].fill < 10**6
    first, second = timing(turned=100, joined=50), timing(turned=100, joined=130)
    assert winners(first, replace(second, count=9)) == [TURNED] * 2
    assert winners(replace(first, count=9), second) == [JOINED] * 2


def test_a_slow_variant_is_left_out_and_a_wrong_one_never_wins():
    short = timing(10, default="fast_wide", fast_wide=90, fast=60)
    assert tuning_choices.decide([short]) == Choice([], ["fast_wide"])
    assert tuning_choices.decide([timing(fast=50, turned=100)]) == Choice(model=False)
    assert winners(timing(turned=None)) == ["general"]
    elsewhere = timing(5000, turned=10, joined=None)
    assert JOINED not in winners(timing(turned=100, joined=10), elsewhere)


def test_format_1_stays_readable_and_is_written_alike(tmp_path):
    entries = tuning.read(SAMPLE)
    assert entries[0].choice == Choice([Rule(JOINED, 16384)], ["fast_wide"])
    assert tuning.text_of(entries[::-1]) == SAMPLE.read_text()
    (tmp_path / "t").write_bytes(b"\xef\xbb\xbf" + SAMPLE.read_bytes().replace(b"\n", b"\r\n"))
    assert tuning.read(tmp_path / "t") == entries


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"format": 1', '"format": 2', "has format 2, so a newer cubinet"),
        ('"gpu"', '"card"', "has the key 'card'"),
        ('"entries": [', '<<<<<<< HEAD\n"entries": [', "is not JSON"),
        ("work=4,2,1", "work=4096,2,1", "is not a mapping"),
        ('"sm_90"', '"../x"', "not the architecture of a GPU"),
        ('"noise": 0.004', '"noise": "low"', "is not a time"),
        ("60.25", '""', "is not a time"),
        ('"fast": 200.0', '"fast": null', "is not a time"),
        ('"fast": 200.0,', "", "is incomplete"),
        ('"format": 1', '"format": true', "did not write this file"),
        ('"fill": 16384', '"fill": -1', "out of range"),
    ],
)
def test_a_damaged_or_newer_file_is_refused(tmp_path, old, new, message):
    (tmp_path / "t").write_text(SAMPLE.read_text().replace(old, new))
    with pytest.raises(BuildError, match=message):
        tuning.read(tmp_path / "t")


def test_processes_runs_and_gpus_merge_and_a_killed_writer_damages_nothing(tmp_path):
    items, path = [Item("m", "k", "()", "new", "", [])], tmp_path / "tuning.json"

    def store(gpu, *timings):
        reports = [Report("k()", "", "new", "sm_90", gpu, each) for each in timings]
        random.shuffle(reports)
        return results.merge(path, results.entries_of(reports, items), {"m": {"new"}})

    old = Entry("m", "k", "()", "sm_90", "H100", "old", Choice(), [])
    tuning.write([old], path)
    ranks = [timing(turned=100, joined=time) for time in (50, 60, 900)]
    (entry,), stale = store("H100", *ranks)
    assert stale == [old]
    assert entry.timings == [timing(count=3, turned=100, joined=60)]
    store("H200", timing(turned=100, joined=200))
    store("H100", timing(2000, turned=10, joined=20))
    assert [(each.gpu, len(each.timings)) for each in tuning.read(path)] == [
        ("H100", 2),
        ("H200", 1),
    ]
    text = path.read_text()
    with mock.patch("os.fsync", side_effect=KeyboardInterrupt), pytest.raises(KeyboardInterrupt):
        store("B200", timing(turned=1))
    assert (path.read_text(), [*tmp_path.iterdir()]) == (text, [path])

    log = Log(tmp_path)
    for count in (1, 2):
        log.write(0, Report("k()", timing=timing(count=count, turned=1)))
        with next(tmp_path.glob("*.log")).open("a") as file:
            file.write('\n[0, {"kern')
    assert [each.timing.count for each in reports_in(tmp_path)] == [2]


def test_wrong_results_outlast_a_run_and_no_timing_outlasts_its_release(tmp_path):
    def store(*timings, release="1"):
        entry = Entry("m", "k", "()", "sm_90", "H100", "code", Choice(), [*timings], release)
        return results.merge(tmp_path / "t", [entry], {})[0][0]

    for _ in range(2):
        assert len(store(timing(turned=100, joined=None)).timings) == 1
    lucky = timing(turned=100, joined=10)
    assert store(lucky, timing(2000, turned=10)).choice == Choice()
    later = store(lucky, release="2")
    assert (later.timings, later.choice.rules[0].mapping) == ([lucky], JOINED)


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.setenv("CUBINET_CACHE_DIR", native.KEPT_CACHE["CUBINET_CACHE_DIR"])
    return write_project(SOURCE, tmp_path, ["sm_80", "sm_86"], settings='tuning = "a b/t.json"')


def entry_for(project, name, choice, gpu="A10", timings=()):
    loaded = settings.load(project)
    with compilation.lowering(loaded, loaded.modules["sample"]) as (lowered, *_):
        (spec,) = (each for each in lowered.specs if each.name == name)
    code, text = tuning.code_of(spec, spec.signatures[0]), spec.signatures[0].text
    return Entry("sample", name, text, "sm_86", gpu, code, choice, list(timings))


def running(module, name, capability):
    (signature,) = module.manifest["kernels"][name]["signatures"]
    return [
        tuning.spell(variant["mapping"]) if variant.get("tuned") else variant["name"]
        for variant in signature["variants"]
        if images.choose_for(variant, signature, capability, 13000)[0]
    ]


def test_a_build_follows_the_file_for_that_gpu_alone_and_ignores_what_is_stale(project):
    with pytest.raises(BuildError, match=r"'tuning' names 'a b/t\.json', and there is no such"):
        compile_project(project)
    path = project / "a b" / "t.json"
    chosen = entry_for(project, "accumulate", Choice([Rule(JOINED, 5000)], model=False))
    thinned = entry_for(project, "total", Choice([], ["fast_combined"]))
    tuning.write([chosen, thinned, replace(chosen, kernel="gone", code="0")], path)
    module = compile_project(project)
    assert [n for n in running(module, "accumulate", (8, 6)) if n != "fast"] == [JOINED, "general"]
    assert JOINED not in running(module, "accumulate", (8, 0))
    assert any(name.startswith("mapped") for name in running(module, "accumulate", (8, 0)))
    assert "fast_combined" in {*running(module, "total", (8, 0))} - {
        *running(module, "total", (8, 6))
    }
    (signature,) = module.manifest["kernels"]["accumulate"]["signatures"]
    assert {"kind": "fills", "value": 5000} in signature["variants"][0]["conditions"]
    assert "For sm_86, it was tuned on A10: one variant runs blocks of 8 x 32" in str(
        signature["notes"]
    )
    (stale,) = module.advice
    assert "is stale and is ignored, because sample no longer has it" in stale.message
    assert str(path) in module.dependencies
    sdist = project / "bare.tar.gz"  # as another backend would make it
    with tarfile.open(sdist, "w:gz") as archive:
        archive.addfile(tarfile.TarInfo("bare/PKG-INFO"))
    additions.to_sdist(sdist, settings.load(project))
    with tarfile.open(sdist) as archive:
        assert archive.extractfile("bare/a b/t.json").read() == path.read_bytes()

    path.write_text(json.dumps(json.loads(path.read_text())))
    again = compile_project(project)
    assert bundle.pack(again.manifest, again.code) == bundle.pack(module.manifest, module.code)

    (project / "device_code.py").write_text("\n\n" + SOURCE.replace("+= a[i, j]", "-= a[i, j]"))
    changed = compile_project(project)
    assert "because its code has changed" in changed.advice[0].message
    assert JOINED not in running(changed, "accumulate", (8, 6))
    assert "fast_combined" not in running(changed, "total", (8, 6))  # which has only moved


def test_format_1_fixes_the_digest_of_a_kernel(project):
    """If it changes, every tuning file that projects have stored is stale."""
    known = 'sources = ["device_code.py"]\nkernels.accumulate = '
    known += '{shapes = {a = "n 3"}, specialize = {n = [4]}}'
    text = (project / "pyproject.toml").read_text().replace('sources = ["device_code.py"]', known)
    (project / "pyproject.toml").write_text(text)
    codes = [entry_for(project, name, Choice()).code for name in ("total", "accumulate")]
    assert codes == ["8b4cbc22bf963720579e", "f63f40f51bbe736a13aa"]


def test_a_file_for_other_modules_only_gets_a_warning(project):
    entry = entry_for(project, "accumulate", Choice([Rule(JOINED, 5000)]))
    tuning.write([replace(entry, module="former")], project / "a b" / "t.json")
    (advice,) = compile_project(project).advice
    assert "tunes only former, so sample is built without tuning" in advice.message


def test_inspect_says_what_tuning_and_the_optimiser_did(project, capsys):
    chosen = entry_for(project, "accumulate", Choice([Rule(JOINED, 5000)], model=False))
    tuning.write([chosen], project / "a b" / "t.json")
    wheel = mock.Mock(path=SAMPLE, modules={"sample": compile_project(project).manifest})
    with mock.patch("cubinet._inspect.wheel_reader.read", return_value=wheel):
        _cli.main(["inspect", "any.whl", "--gpu", "sm_86"])
    text = capsys.readouterr().out
    for words in (
        "2 along x by 4 along y, and merges their loads and stores into wide ones. Tuning chose it",
        "each of a and out is small enough for 32-bit indices",
        "the launch has at least 5000 threads for each multiprocessor",
        "Gives way to the next variant",
        "not sm_80: it was not chosen for sm_86",
        "It combines a warp's atomics on one address.",
        "Its threads run as asked, because it prints",
    ):
        assert words in text


def test_an_sdist_holds_the_file_though_git_ignores_it(project):
    tuning.write([], project / "a b" / "t.json")
    (project / ".gitignore").write_text("*.json\n")
    script = "from cubinet import backend; backend.build_sdist('dist')"
    subprocess.run([sys.executable, "-c", script], cwd=project, check=True)
    with tarfile.open(next((project / "dist").iterdir())) as sdist:
        assert "sample-1.0/a b/t.json" in sdist.getnames()


def test_gpus_that_share_an_image_and_disagree_are_weighed_together(project):
    first = entry_for(project, "accumulate", Choice(), "A10", [timing(turned=100, joined=101)])
    other = {"choice": Choice([Rule(JOINED, 9000)]), "timings": [timing(turned=100, joined=50)]}
    second = replace(first, architecture="sm_89", gpu="L4", **other)
    tuning.write([first, second], project / "a b" / "t.json")
    module = compile_project(project)
    first, second, *_ = running(module, "accumulate", (8, 9))
    assert (first, second) == (JOINED, "mapped2")  # the model's still serve the other launches
    (signature,) = module.manifest["kernels"]["accumulate"]["signatures"]
    assert signature["tuned"] == {"sm_86": ["A10", "L4"]}
