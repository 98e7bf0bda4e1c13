"""Run a CUDA kernel and check its result, with nothing but Python and the driver's own library.

This file is the GPU check's whole program. The driver compiles the PTX for whichever card it finds.
"""

import ctypes
import sys
from contextlib import suppress
from pathlib import Path

COUNT, BLOCK = 1 << 16, 256

# cells[i] = cells[i] * 3 + i
PTX = b"""
.version 6.0
.target sm_50
.address_size 64
.visible .entry mix(.param .u64 cells) {
  .reg .u32 %block, %width, %thread, %i, %x;
  .reg .u64 %base, %offset;
  ld.param.u64 %base, [cells];
  cvta.to.global.u64 %base, %base;
  mov.u32 %block, %ctaid.x;
  mov.u32 %width, %ntid.x;
  mov.u32 %thread, %tid.x;
  mad.lo.u32 %i, %block, %width, %thread;
  mul.wide.u32 %offset, %i, 4;
  add.u64 %base, %base, %offset;
  ld.global.u32 %x, [%base];
  mad.lo.u32 %x, %x, 3, %i;
  st.global.u32 [%base], %x;
  ret;
}
"""


class CheckFailed(Exception):
    pass


def run() -> str:
    try:
        cuda = ctypes.CDLL("libcuda.so.1")
    except OSError:
        raise CheckFailed("libcuda.so.1 is not in the container") from None

    def call(function: str, *args: object) -> None:
        if code := getattr(cuda, function)(*args):
            name = ctypes.c_char_p()
            cuda.cuGetErrorName(code, ctypes.byref(name))
            raise CheckFailed(f"{function} gave {(name.value or b'an error').decode()} ({code})")

    device, version, name = ctypes.c_int(), ctypes.c_int(), ctypes.create_string_buffer(128)
    context, module, kernel, memory = (ctypes.c_void_p() for _ in range(4))
    given = [index * 7 + 1 for index in range(COUNT)]
    cells = (ctypes.c_uint32 * COUNT)(*given)
    size = ctypes.c_size_t(ctypes.sizeof(cells))
    call("cuInit", 0)
    call("cuDriverGetVersion", ctypes.byref(version))
    call("cuDeviceGet", ctypes.byref(device), 0)
    call("cuDeviceGetName", name, len(name), device)
    call("cuDevicePrimaryCtxRetain", ctypes.byref(context), device)
    call("cuCtxSetCurrent", context)
    call("cuModuleLoadData", ctypes.byref(module), PTX)
    call("cuModuleGetFunction", ctypes.byref(kernel), module, b"mix")
    call("cuMemAlloc_v2", ctypes.byref(memory), size)
    call("cuMemcpyHtoD_v2", memory, cells, size)
    arguments = (ctypes.c_void_p * 1)(ctypes.addressof(memory))
    call("cuLaunchKernel", kernel, COUNT // BLOCK, 1, 1, BLOCK, 1, 1, 0, None, arguments, None)
    call("cuCtxSynchronize")
    call("cuMemcpyDtoH_v2", cells, memory, size)
    if wrong := sum(cells[index] != value * 3 + index for index, value in enumerate(given)):
        raise CheckFailed(f"the kernel got {wrong} of {COUNT} results wrong")
    return f"passed on {name.value.decode()}, CUDA {version.value // 1000}.{version.value % 1000 // 10}"


def main() -> int:
    try:
        verdict, status = run(), 0
    except CheckFailed as failure:
        verdict, status = str(failure), 1
    print(verdict)
    # The pod's status then carries it, and nobody has to reach the kubelet for a log.
    if len(sys.argv) > 1:
        with suppress(OSError):
            Path(sys.argv[1]).write_text(verdict)
    return status


if __name__ == "__main__":
    sys.exit(main())
