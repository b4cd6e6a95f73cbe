"""What an event's category tells us. Those of PyTorch and rocprof are known, and those of tracetune's own export."""

from tracetune.readers.common.classify import activity_of
from tracetune.traces.building.definitions import Definitions
from tracetune.traces.codes import COPY_ROLE, Activity, CounterMode

PROFILER_CATEGORY = "Trace"  # PyTorch's span around the whole recording, which is no thread's work
_COPY_CATEGORIES = {"gpu_memcpy", "gpu_memset", "Memcpy", "Memset", "memory_copy"}
GPU_CATEGORIES = _COPY_CATEGORIES | {"kernel", "Kernel", "gpu_op", "kernel_dispatch"}
# PyTorch draws these on a stream, but they are no work of the device. Each gets a lane with this word.
BESIDE_STREAMS = {"gpu_user_annotation": "annotations", "cuda_sync": "waits"}
_API_CATEGORIES = ("cuda_runtime", "cuda_driver", "Runtime", "xpu_runtime", "hip_api", "hsa_api")


def category_of(code: Activity | CounterMode) -> str:
    """Returns the category under which tracetune exports an activity or a counter's mode, such as "tracetune.mpi"."""
    return f"tracetune.{code.name.lower()}"


# A track with an event of one of these categories is an accelerator's stream.
DEVICE_CATEGORIES = GPU_CATEGORIES | {category_of(Activity.DEVICE)}

_ACTIVITIES = {
    **{category_of(activity): activity for activity in Activity},
    **dict.fromkeys(_API_CATEGORIES, Activity.ACCELERATOR_API),
}
COUNTER_MODES = {category_of(mode): mode for mode in CounterMode if mode < CounterMode.SMALLEST}


def define_region(definitions: Definitions, name: str, category: str) -> int:
    activity = Activity.USEFUL if category in BESIDE_STREAMS else _ACTIVITIES.get(category, activity_of(name))
    return definitions.region(name, activity, role=COPY_ROLE if category in _COPY_CATEGORIES else "")
