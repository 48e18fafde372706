import subprocess
import sys

FAULTS = """
import ctypes, resource, sys
from clickrank.allocator import keep_freed_memory

ctypes.CDLL(None).mallopt(-1, 128 << 10)  # As TensorFlow's `from_generator` does.
if sys.argv[1] == "keep":
    keep_freed_memory()
before = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
for _ in range(50):
    buffer = b"x" * (1 << 20)
    del buffer
print(resource.getrusage(resource.RUSAGE_SELF).ru_minflt - before)
"""


def test_a_freed_buffer_is_used_again_without_page_faults():
    kept, returned = (
        int(subprocess.check_output([sys.executable, "-c", FAULTS, how])) for how in ("keep", "")
    )
    assert kept < returned / 10
