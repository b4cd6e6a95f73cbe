"""What an event's category tells us. PyTorch's categories are known, and those that tracetune's own export writes."""

from tracetune.traces.codes import Activity, CounterMode

PROFILER_CATEGORY = "Trace"  # PyTorch's span around the whole recording, which is no thread's work
_PYTORCH_DEVICE_CATEGORIES = {"kernel", "gpu_memcpy", "gpu_memset", "gpu_user_annotation", "cuda_sync", "gpu_op"}


def category_of(code: Activity | CounterMode) -> str:
    """Returns the category under which tracetune exports an activity or a counter's mode, such as "tracetune.mpi"."""
    return f"tracetune.{code.name.lower()}"


# A track with an event of one of these categories is an accelerator's stream.
DEVICE_CATEGORIES = _PYTORCH_DEVICE_CATEGORIES | {category_of(Activity.DEVICE)}

ACTIVITIES = {
    **{category_of(activity): activity for activity in Activity},
    "cuda_runtime": Activity.ACCELERATOR_API,
    "cuda_driver": Activity.ACCELERATOR_API,
    "Runtime": Activity.ACCELERATOR_API,
}
COUNTER_MODES = {category_of(mode): mode for mode in CounterMode}
