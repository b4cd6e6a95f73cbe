"""What an event's category says: PyTorch's, and those that tracetune's own export writes."""

from tracetune.traces.codes import Activity, CounterMode

DEVICE_CATEGORIES = {"kernel", "gpu_memcpy", "gpu_memset", "gpu_user_annotation", "cuda_sync", "gpu_op"}
CLANG_TOTAL = "avg ms"  # an argument of the sums that Clang shows as threads of their own
PROFILER_CATEGORY = "Trace"  # PyTorch's span of the whole recording, which is nobody's work


def category_of(code: Activity | CounterMode) -> str:
    return f"tracetune.{code.name.lower()}"


ACTIVITIES = {category_of(each): each for each in Activity} | dict.fromkeys(
    ("cuda_runtime", "cuda_driver", "Runtime"), Activity.ACCELERATOR_API
)
COUNTER_MODES = {category_of(each): each for each in CounterMode}
