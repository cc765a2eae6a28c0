"""Which image a device and driver get, and what is said when none fits."""

import warnings

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cubinet._model import bundle
from cubinet_runtime.images import choose, choose_for, oldest_cuda_for

pytestmark = pytest.mark.unsanitized  # images are chosen in Python
SHIPPED = "sm_75 sm_80 sm_86 sm_87 sm_90 sm_90a sm_100f sm_120 compute_80 compute_90 lto_90"
SOURCE = '@cuda.jit("()")\ndef idle():\n    pass\n'


@pytest.fixture
def shipping(build_once, copy_of_kernels, standin):
    """`shipping("sm_80 compute_80")` is a module with those images of the kernel `idle`."""

    standin.machine.driver_version = 13090  # reads the PTX of any toolkit that we support

    def compile_all(directory):
        from support.compiling import compile_source

        module = compile_source(SOURCE, directory, SHIPPED)
        return module.manifest, module.code

    def make(architectures, change=lambda image: None):
        manifest, code = build_once("images", compile_all)
        (variant,) = manifest["kernels"]["idle"]["signatures"][0]["variants"]
        manifest["architectures"] = names = architectures.split()
        variant["images"] = [image for image in variant["images"] if image["architecture"] in names]
        for image in variant["images"]:
            change(image)
        return copy_of_kernels(bundle.pack(manifest, code))

    return make


def image_run(module, standin):
    """The image that a launch uses, once `info` and the driver agree on it."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        module.idle[1, 1]()
        module.idle[1, 1]()
    image = module.idle.info()[0]["image"]
    assert standin.launches()[-1].image == image.rstrip("af")
    assert [w.category for w in caught] == [module.cuda.FallbackWarning] * ("compute" in image)
    return image


def test_case_17_each_device_gets_its_best_image(shipping, standin):
    best = {75: "sm_75", 86: "sm_86", 87: "sm_87", 88: "compute_80", 89: "sm_86", 90: "sm_90a"}
    best |= {103: "sm_100f", 110: "compute_90", 121: "sm_120", 150: "compute_90"}
    for capability, image in best.items():
        standin.primary()
        standin.reset()  # a context never changes its GPU
        standin.set_capability(*divmod(capability, 10))
        assert image_run(shipping(SHIPPED), standin) == image


def test_case_17_orin_takes_its_familys_cubin_last_and_from_cuda_13_2(shipping, standin):
    standin.set_capability(8, 7)
    assert image_run(shipping("sm_80 sm_86 sm_90 compute_90"), standin) == "sm_86"
    assert image_run(shipping("sm_80 compute_80"), standin) == "compute_80"
    standin.machine.driver_version = 13010
    module = shipping("sm_80 sm_86")
    with pytest.raises(module.cuda.NoImageError, match="sm_87"):
        module.idle[1, 1]()


@pytest.mark.parametrize(
    ("architecture", "size", "oldest"),
    [("sm_90", 4096, (12, 0)), ("sm_90", 4856, (12, 1)), ("sm_120", 8, (12, 8))],
)
def test_case_18_large_parameters_and_new_gpus_need_a_newer_driver(architecture, size, oldest):
    image = {"architecture": architecture, "cuda": [12, 9]}
    variant = {"images": [image]}
    signature = {"variants": [variant], "parameters": [{"offset": size - 8, "size": 8}]}
    assert oldest_cuda_for(image, variant, signature) == oldest
    assert bool(choose_for(variant, signature, (9, 0), 12000)[0]) == (oldest == (12, 0))


def test_case_17_the_error_lists_the_device_the_driver_and_every_image(shipping, standin):
    standin.set_capability(10, 3)
    standin.machine.driver_version = 12090
    module = shipping("sm_80 sm_90a sm_120 lto_90")
    with pytest.raises(module.cuda.NoImageError) as caught:
        module.idle[1, 1]()
    for fact in ("idle", "Stand-in GPU 0", "12.9", "sm_80", "sm_90a", "sm_120", "sm_103"):
        assert fact in str(caught.value)
    assert standin.calls("cuLibraryLoadData") == []


def test_case_18_a_cubin_from_cuda_13_needs_its_driver(shipping, standin):
    def from_cuda_13(image):
        if image["architecture"] == "sm_90a":
            image["cuda"] = [13, 0]

    standin.machine.driver_version = 12080
    module = shipping("sm_90a", from_cuda_13)
    with pytest.raises(module.cuda.NoImageError, match="580"):
        module.idle[1, 1]()
    assert standin.calls("cuLibraryLoadData") == []


def test_case_18_ptx_that_is_too_new_names_the_driver(shipping, standin):
    standin.machine.driver_version = 12040
    module = shipping("compute_90", lambda image: image.update(isa=[8, 8], cuda=[12, 9]))
    with pytest.raises(module.cuda.NoImageError, match=r"(?s)compute_90.*575"):
        module.idle[1, 1]()


@pytest.mark.parametrize("call", ["cuLibraryLoadData", "cuLibraryGetKernel", "cuKernelGetFunction"])
def test_case_18_an_image_that_the_driver_rejects_gives_way_to_the_next(shipping, standin, call):
    for status, rejected, image in [
        (200, 1, "sm_90"),
        (209, 2, "compute_90"),
        (302, 1, "sm_90"),
        (801, 1, "sm_90"),
        (222, 3, "compute_80"),
    ]:
        before = standin.live()["library"]
        standin.fail(call, status, times=rejected)
        assert image_run(shipping(SHIPPED), standin) == image
        assert standin.live()["library"] == before + 1


@pytest.mark.filterwarnings("ignore:.*PTX")
@pytest.mark.parametrize("status", [221, 223])
def test_case_18_a_driver_that_cannot_compile_ptx_says_what_to_add(shipping, standin, status):
    module = shipping("sm_80 compute_80")
    standin.fail("cuKernelGetFunction", status, times=-1)
    with pytest.raises(module.cuda.CudaError, match=r"(?s)(?=.*JIT)(?=.*sm_90)"):
        module.idle[1, 1]()


def test_case_18_ptx_can_be_refused(shipping, standin, monkeypatch):
    monkeypatch.setenv("CUBINET_NO_JIT", "1")
    module = shipping("sm_80 compute_80")
    with pytest.raises(module.cuda.NoImageError, match=r"(?s)compute_80.*CUBINET_NO_JIT"):
        module.idle[1, 1]()
    assert image_run(shipping("sm_90 compute_80"), standin) == "sm_90"


def test_a_manifest_that_disagrees_with_its_image_is_not_launched(
    kernels, standin, copy_of_kernels
):
    data = bytes(kernels._runtime._native.bundle)
    narrow, wide = b'"part":"value","offset":16,"size":4', b'"part":"value","offset":16,"size":8'
    assert narrow in data
    module = copy_of_kernels(data.replace(narrow, wide))
    with pytest.raises(module.cuda.CudaError, match="parameter"):
        module.store[1, 1](0, 0, 1)


CAPABILITIES = [53, 70, 72, 75, 80, 86, 87, 88, 89, 90, 100, 103, 107, 110, 120, 121, 150]
ISOLATED = {53, 62, 72, 87, 88, 110}
ISA_OF_CUDA = {(12, 0): [8, 0], (12, 5): [8, 5], (12, 8): [8, 7], (12, 9): [8, 8], (13, 0): [9, 0]}


@st.composite
def targets(draw):
    number = draw(st.sampled_from(CAPABILITIES[:-1]))
    suffixes = ["", *"a" * (number >= 90), *"f" * (number >= 100)]
    kind = draw(st.sampled_from(["sm", "sm", "compute", "lto"]))
    return kind, number, draw(st.sampled_from(suffixes))


def runs(target, cuda, device, driver, no_jit):
    kind, number, suffix = target
    if kind == "lto" or (kind == "compute" and (no_jit or cuda > driver)) or cuda[0] > driver[0]:
        return False
    if kind == "compute" and not suffix:
        return device >= number
    if suffix == "a" or {number, device} & ISOLATED:
        return device == number
    return device // 10 == number // 10 and device >= number


@settings(max_examples=200)
@given(
    st.dictionaries(targets(), st.sampled_from(list(ISA_OF_CUDA)), max_size=10),
    st.sampled_from(CAPABILITIES),
    st.sampled_from([(12, 0), (12, 4), (12, 8), (12, 9), (13, 0), (13, 5)]),
    st.booleans(),
)
def test_the_candidates_are_the_images_that_run_best_first(shipped, device, driver, no_jit):
    names = {"{}_{}{}".format(*target): target for target in shipped}
    images = [
        {"architecture": name, "cuda": list(shipped[target])}
        | ({"isa": ISA_OF_CUDA[shipped[target]]} if target[0] == "compute" else {})
        for name, target in names.items()
    ]
    machine = divmod(device, 10), 1000 * driver[0] + 10 * driver[1], no_jit
    candidates, rejected = choose(images, *machine)

    chosen = [names[image["architecture"]] for image in candidates]
    assert set(chosen) == {
        t for t, cuda in shipped.items() if runs(t, cuda, device, driver, no_jit)
    }
    ranks = [(kind == "sm", number, suffix == "a") for kind, number, suffix in chosen]
    assert ranks == sorted(ranks, reverse=True)
    assert len(candidates) + len(rejected) == len(images) and all(why for _, why in rejected)
    assert choose(images[::-1], *machine)[0] == candidates
