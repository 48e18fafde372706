import importlib.util
import mmap
import re
from pathlib import Path

DOCKERFILE = Path(__file__).parents[3] / "Dockerfile"
NEEDED = {"cuda_runtime", "cublas", "cufft", "cusolver", "cusparse", "cudnn"}
"""The wheels of the libraries that TensorFlow's TryDlopenCUDALibraries opens before it registers a GPU."""


def test_each_cuda_wheel_is_on_tensorflows_runpath_or_the_images_library_path():
    framework = Path(importlib.util.find_spec("tensorflow").origin).with_name("libtensorflow_framework.so.2")
    with framework.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        start = content.find(b"$ORIGIN/")
        runpath = content[start : content.find(b"\0", start)].decode()
    [library_path] = re.findall(r"LD_LIBRARY_PATH=(\S+)", DOCKERFILE.read_text())
    assert set(re.findall(r"nvidia/(\w+)/lib", f"{runpath}:{library_path}")) >= NEEDED
