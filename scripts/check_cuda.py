"""Fails unless TensorFlow can open each CUDA library. Needs no GPU, so the GPU image's build runs it.

If one library is out of reach, TensorFlow registers no GPU and trains on the CPU. It looks along the RUNPATH
of libtensorflow_framework and has no Python API for that, so this calls its C++ loader.
"""

import ctypes
import sys
from pathlib import Path

import tensorflow as tf

LIBRARIES = ("CudaRuntime", "Cublas", "CublasLt", "Cufft", "Cusolver", "Cusparse", "Cudnn", "Cupti", "Nccl")
OK = 1
"""How an absl::Status holds success."""


def opens(framework: ctypes.CDLL, library: str) -> bool:
    function = f"Get{library}DsoHandle"
    status_and_handle = (ctypes.c_size_t * 2)()  # C++ returns an absl::StatusOr through a hidden argument.
    framework[f"_ZN3tsl8internal9DsoLoader{len(function)}{function}Ev"](status_and_handle)
    return status_and_handle[0] == OK


if __name__ == "__main__":
    framework = ctypes.CDLL(str(Path(tf.sysconfig.get_lib(), "libtensorflow_framework.so.2")))
    if missing := [library for library in LIBRARIES if not opens(framework, library)]:
        sys.exit(f"TensorFlow cannot open: {', '.join(missing)}. Add their folders to LD_LIBRARY_PATH.")
    print(f"TensorFlow opens all {len(LIBRARIES)} CUDA libraries.")
