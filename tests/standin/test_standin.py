"""The stand-in is only worth its strictness, so that is tested too."""

import ctypes

import pytest
from cuda.bindings import nvjitlink

from support.races import unordered_pairs

PTX = b"""
.version 8.0
.target sm_80
.address_size 64
.visible .global .align 4 .u32 code;
.visible .entry probe(
    .param .u8 probe_0,
    .param .f64 probe_1,
    .param .align 2 .b8 probe_2[6],
    .param .u64 .ptr .align 16 probe_3
)
.maxntid 256, 1, 1
{
    .reg .b32 %r<3>;
    .shared .align 4 .b8 tile[400];
    mov.u32 %r1, %tid.x;
    st.volatile.shared.u32 [tile+396], %r1;
    ld.volatile.shared.u32 %r2, [tile];
    st.global.u32 [code], %r2;
    ret;
}
"""


def cubin(architecture):
    link = nvjitlink.create(1, [f"-arch={architecture}"])
    nvjitlink.add_data(link, nvjitlink.InputType.PTX, PTX, len(PTX), "probe")
    nvjitlink.complete(link)
    image = bytearray(nvjitlink.get_linked_cubin_size(link))
    nvjitlink.get_linked_cubin(link, image)
    nvjitlink.destroy(link)
    return bytes(image)


def load(driver, image):
    driver.select()
    library = driver.get("cuLibraryLoadData", image, None, None, 0, None, None, 0)
    return library, driver.get("cuLibraryGetKernel", library, b"probe")


def facts_of(driver, image):
    library, kernel = load(driver, image)
    function = driver.get("cuKernelGetFunction", kernel)
    offset, size, layout = ctypes.c_size_t(), ctypes.c_size_t(), []
    both = ctypes.byref(offset), ctypes.byref(size)
    while driver.status("cuFuncGetParamInfo", function, len(layout), *both) == 0:
        layout.append((offset.value, size.value))
    driver.get("cuLibraryGetGlobal", both[1], library, b"code")
    max_threads, shared = (driver.get("cuFuncGetAttribute", which, function) for which in (0, 1))
    return layout, max_threads, shared, size.value


FACTS = [(0, 1), (8, 8), (16, 6), (24, 8)], 256, 400, 4


@pytest.mark.parametrize("capability", [None, 80, 90, 120])
def test_reads_the_layout_from_the_image(standin, capability):
    standin.set_capability(*divmod(capability or 90, 10))
    assert facts_of(standin, cubin(f"sm_{capability}") if capability else PTX) == FACTS


@pytest.mark.gpu
@pytest.mark.isolated
def test_a_real_driver_reads_the_same():
    from support.driver import Driver

    assert facts_of(Driver(), PTX) == FACTS


@pytest.mark.parametrize(("device", "status"), [(80, 0), (89, 0), (87, 209), (75, 209), (90, 209)])
def test_refuses_a_cubin_for_another_device(standin, device, status):
    standin.set_capability(*divmod(device, 10))
    _, kernel = load(standin, cubin("sm_80"))
    assert standin.status("cuKernelGetFunction", ctypes.byref(ctypes.c_void_p()), kernel) == status


def test_a_handle_from_before_a_reset_is_a_misuse(standin):
    stream = standin.stream()
    standin.reset()
    standin.select()
    assert standin.status("cuStreamSynchronize", stream) == 400
    with pytest.raises(AssertionError, match="cuStreamSynchronize: not a live STREAM"):
        standin.check()
    standin.check = lambda: None


def test_a_host_wait_breaks_a_capture(standin):
    standin.select()
    stream = standin.stream()
    with pytest.raises(AssertionError, match="error 901"), standin.capture(stream):
        assert standin.status("cuStreamSynchronize", stream) == 900


@pytest.mark.parametrize("ordered", [False, True])
def test_finds_a_race(standin, ordered):
    standin.select()
    address, first, second = standin.get("cuMemAlloc_v2", 4), standin.stream(), standin.stream()
    standin.call("cuMemsetD32Async", address, 1, 1, first)
    if ordered:
        standin.make_wait(second, first)
    standin.call("cuMemsetD32Async", address, 2, 1, second)
    assert len(list(unordered_pairs(standin.history()))) == (not ordered)
