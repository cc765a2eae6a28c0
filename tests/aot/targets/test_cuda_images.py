import pytest

from cubinet._model.architectures import parse
from cubinet._model.program import LinkInput, Options, Program
from cubinet._support.cache import Cache
from cubinet._targets.cuda import compilers, images

BLACKWELL = """
target triple = "nvptx64-nvidia-cuda"
target datalayout = "e-i64:64-i128:128-v16:16-v32:32-n16:32:64"
define void @largest(float* %x) {
  %own = load float, float* %x
  %all = call float asm sideeffect "redux.sync.max.f32 $0, $1, 0xffffffff;", "=f,f"(float %own)
  store float %all, float* %x
  ret void
}
@llvm.used = appending global [1 x i8*] [i8* bitcast (void (float*)* @largest to i8*)]
!nvvm.annotations = !{!0}
!0 = !{void (float*)* @largest, !"kernel", i32 1}
!nvvmir.version = !{!1}
!1 = !{i32 2, i32 0}
"""


@pytest.mark.parametrize("options", [Options(), Options(lto=False), Options(lto=False, debug=True)])
def test_an_instruction_of_one_new_architecture(options):
    program = Program("largest", (BLACKWELL,), options)
    made = images.compile_image(program, *parse("sm_100a"), Cache(), kernel=True)
    assert made.parameters == [(0, 8)] and made.image["resources"]["registers"]


@pytest.mark.parametrize("options", [Options(lineinfo=True), Options(lto=False, debug=True)])
def test_debug_information_links_with_cuda_cpp(options):
    flag = '!llvm.module.flags = !{!2}\n!2 = !{i32 2, !"Debug Info Version", i32 3}\n'
    module = BLACKWELL.replace(".f32", ".s32").replace("=f,f", "=r,r") + flag
    source = LinkInput("f.cu", "cu", b'extern "C" __device__ int f() { return 1; }')
    program = Program("largest", (module,), options, links=(source,))
    for architecture in parse("sm_90 compute_90"):
        made = images.compile_image(program, architecture, Cache(), kernel=True)
        assert made.parameters == [(0, 8)]


def test_the_newest_architectures_share_one_run_of_nvvm(tmp_path, monkeypatch):
    runs, compile_ir = [], compilers.compile_ir
    compilers.toolkit()
    monkeypatch.setattr(
        compilers, "compile_ir", lambda *given: runs.append(1) or compile_ir(*given)
    )
    program = Program("largest", (BLACKWELL.replace(".f32", ".s32").replace("=f,f", "=r,r"),))
    for architecture in parse("sm_90 sm_100 sm_120 compute_90"):
        images.compile_image(program, architecture, Cache(tmp_path), kernel=True)
    assert len(runs) == 1
