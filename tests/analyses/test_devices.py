"""Accelerators: their factors, the links to the host, and the findings."""

import json

import pytest

import tracetune
from tests.support.answers import nonzero, opened, total
from tests.support.archives import converted
from tests.support.corpus import of_other_tools
from tests.support.exports import round_trip
from tracetune.analyses.devices.launches import launches_of
from tracetune.analyses.devices.work import operations_of

US = 1e-6
GPU_TRACES = [
    "chrome/pytorch-2ranks",
    "chrome/pytorch-alexnet",
    "otf2/fastotf2-mi300",
    "otf2/casita-cuda-simple",
    "otf2/casita-ocl-deps",
    "otf2/casita-cloverleaf-oaccregions-cudafull",
    "otf2/casita-sptc",
]


def span(name, start, end, category="", pid=9, tid=9, **arguments):
    return {
        "ph": "X",
        "name": name,
        "ts": start,
        "dur": end - start,
        "cat": category,
        "pid": pid,
        "tid": tid,
        "args": arguments,
    }


def chrome(tmp_path, events):
    (tmp_path / "run.json").write_text(json.dumps({"traceEvents": events}))
    return converted(tmp_path / "run.json")


@pytest.fixture
def training(tmp_path):
    """The host loads for 400 µs. Then a kernel runs for 300 µs, and a collective beside its end and for 100 µs more."""
    return chrome(
        tmp_path,
        [
            span("ProfilerStep#1", 0, 1000),
            span("load", 0, 400),
            span("forward", 400, 450),
            span("cudaLaunchKernel", 400, 410, "cuda_runtime", correlation=1),
            span("reduce", 450, 500),
            span("cudaLaunchKernel", 460, 470, "cuda_runtime", correlation=2),
            span("cudaDeviceSynchronize", 500, 820, "cuda_runtime", correlation=3),
            span("direct_copy_kernel", 410, 710, "kernel", pid=0, tid=7, correlation=1),
            span("ncclKernel_AllReduce", 660, 810, "kernel", pid=0, tid=8, correlation=2),
            span("Context Sync", 500, 820, "cuda_sync", pid=0, tid=7, correlation=3),
            span("forward", 410, 710, "gpu_user_annotation", pid=0, tid=7),
        ],
    )


def test_the_factors_and_the_overlap(training):
    factors = tracetune.metrics(training).iloc[0]
    assert factors.processes == factors.threads == 1
    assert factors.device_parallel_efficiency == pytest.approx(0.3)
    assert factors.device_load_balance == 1
    assert factors.device_communication_efficiency == pytest.approx(300 / 400)
    assert factors.device_orchestration_efficiency == pytest.approx(0.4)
    assert factors.device_offload_efficiency == pytest.approx(1 - 0.34)
    (step,) = tracetune.devices(training, "step").itertuples()
    assert (step.step, step.device) == ("ProfilerStep#1", "GPU 0")
    assert (step.kernel_s, step.unhidden_s, step.idle_s) == pytest.approx((300 * US, 100 * US, 600 * US))
    assert step.collective_overlap == pytest.approx(1 / 3)
    assert tracetune.devices(training, window="700us:800us").unhidden_s[0] == pytest.approx(90 * US)


@pytest.mark.parametrize("ending", ["", ".json", ".otf2"])
def test_device_time_and_idle_time_are_charged_to_the_host(training, ending, tmp_path):
    trace = round_trip(training, tmp_path / f"copy{ending}") if ending else training
    launched = {"ProfilerStep#1/forward/cudaLaunchKernel": 300 * US, "ProfilerStep#1/reduce/cudaLaunchKernel": 150 * US}
    assert nonzero(trace, "launched_device_time") == pytest.approx(launched)
    assert nonzero(trace, "device_idle_time", "region")["load"] == pytest.approx(400 * US)
    assert nonzero(trace, "device_wait", "region") == pytest.approx({"cudaDeviceSynchronize": 310 * US})
    assert total(trace, "device_collective_time") == pytest.approx(150 * US)


def test_the_critical_path_crosses_to_the_device(training):
    on_path = nonzero(training, "critical_path", "region")
    assert on_path["ncclKernel_AllReduce"] == pytest.approx(150 * US)
    assert on_path["cudaDeviceSynchronize"] == pytest.approx(10 * US)
    assert on_path["load"] == pytest.approx(400 * US)


def test_the_findings_name_the_host_code_and_the_unhidden_collective(training):
    idle, transfers = tracetune.findings(training).itertuples()
    assert (idle.kind, idle.callpath, idle.gain_s) == ("device_idle", "ProfilerStep#1/load", pytest.approx(400 * US))
    assert (transfers.kind, transfers.gain_s) == ("device_transfers", pytest.approx(100 * US))


def test_a_host_that_waits_for_a_busy_device_is_promised_nothing(tmp_path):
    events = [span("hipDeviceSynchronize", 0, 1000), span("gemm", 2, 998, "kernel", pid=0, tid=1)]
    findings = tracetune.findings(chrome(tmp_path, events))
    assert (list(findings.kind), list(findings.gain_s)) == (["device_bound"], [0])


def test_pytorch_of_2021(tmp_path):
    trace = chrome(
        tmp_path,
        [
            span("forward", 0, 1000, "Operator", tid="9"),
            span("gemm", 100, 200, "Kernel", pid=0, tid="stream 7"),
            span("copy in", 800, 900, "Memcpy", pid=0, tid="stream 7"),
        ],
    )
    info = tracetune.info(trace).iloc[0]
    assert (info.threads, info.accelerator_streams) == (1, 1)
    assert (total(trace, "kernel_time"), total(trace, "device_copy_time")) == pytest.approx((100 * US, 100 * US))


def test_rocprof_says_what_its_events_are_by_their_process(tmp_path):
    names = {2: "CPU HIP API", 3: "CPU HSA API", 1: "COPY", 6: "GPU0"}
    events = [{"ph": "M", "pid": pid, "name": "process_name", "args": {"name": name}} for pid, name in names.items()]
    events += [
        span("hipMemcpy", 0, 100, pid=2, tid=77),
        span("hsa_amd_memory_async_copy", 10, 20, pid=3, tid=77),
        span("hipLaunchKernel", 100, 120, pid=2, tid=77),
        span("CopyHostToDevice", 20, 90, pid=1, tid=0),
        span("saxpy", 130, 200, pid=6, tid=1),
        {"ph": "s", "cat": "DataFlow", "id": 1, "pid": 2, "tid": 77, "ts": 110, "name": "dep"},
        {"ph": "t", "cat": "DataFlow", "id": 1, "pid": 6, "tid": 1, "ts": 130, "name": "dep"},
    ]
    trace = chrome(tmp_path, events)
    info = tracetune.info(trace).iloc[0]
    assert (info.processes, info.threads, info.devices) == (1, 1, 1)
    assert nonzero(trace, "launched_device_time") == pytest.approx({"hipLaunchKernel": 70 * US, "hipMemcpy": 70 * US})


def test_extrae_has_calls_on_the_host_and_states_on_streams(tmp_path):
    (tmp_path / "run.pcf").write_text(
        "EVENT_TYPE\n0 63000000 CUDA library call\nVALUES\n1 cudaLaunch\n4 cudaDeviceSynchronize\n\n"
        "EVENT_TYPE\n0 63000006 CUDA kernel\nVALUES\n3 saxpy\n"
    )
    (tmp_path / "run.row").write_text("LEVEL THREAD SIZE 2\nTHREAD 1.1.1\nCUDA-D1.S1-node\n")
    host = ["1:1:1:1:1:0:200:1", "1:1:1:1:1:200:300:32", "1:1:1:1:1:300:900:5", "1:1:1:1:1:900:1000:1"]
    host += [f"2:1:1:1:1:{time}:63000000:{value}" for time, value in ((200, 1), (300, 0), (300, 4), (900, 0))]
    stream = ["1:1:1:1:2:310:700:1", "1:1:1:1:2:700:800:17", "1:1:1:1:2:800:900:5"]
    stream += ["2:1:1:1:2:310:63000006:3", "2:1:1:1:2:700:63000006:0"]
    (tmp_path / "run.prv").write_text(
        "\n".join(["#Paraver (01/01/2024 at 10:00):1000_us:1(1):1:1(2:1)", *host, *stream])
    )
    trace = converted(tmp_path / "run.prv")
    assert nonzero(trace, "accelerator_api_time") == pytest.approx(
        {"cudaLaunch": 100 * US, "cudaDeviceSynchronize": 600 * US}
    )
    assert nonzero(trace, "device_time") == pytest.approx({"saxpy": 390 * US, "Memory transfer": 100 * US})
    assert nonzero(trace, "launched_device_time") == pytest.approx({"cudaLaunch": 390 * US})


@pytest.mark.parametrize(
    ("name", "computing", "busy"),
    [("pytorch-2ranks", [0.210320, 0.271973], [0.547656, 0.580050]), ("pytorch-alexnet", [0.010630], [0.066141])],
)
def test_pytorch_against_an_independent_reading(corpus, name, computing, busy):
    devices = tracetune.devices(opened(corpus / f"public/chrome/{name}"))
    assert list(devices.kernel_s) == pytest.approx(computing, abs=US)
    assert list(devices.busy_s) == pytest.approx(busy, abs=US)


@pytest.mark.parametrize("name", GPU_TRACES)
def test_all_work_has_its_launch_and_no_finding_promises_the_time_of_kernels(corpus, name):
    trace = opened(corpus / f"public/{name}")
    assert len(launches_of(trace)) == len(operations_of(trace)) > 0
    factors = tracetune.metrics(trace).iloc[0]
    most = factors.runtime_s * (1 - factors.device_parallel_efficiency / factors.device_load_balance)
    findings = tracetune.findings(trace)
    assert findings.gain_s.max() <= most * (1 + 1e-9)
    assert findings.kind[0].startswith("device_")


def test_devices_that_take_turns(corpus):
    findings = tracetune.findings(opened(corpus / "public/otf2/fastotf2-mi300"))
    assert findings.kind[0] == "device_bound"
    assert "take turns" in findings.title[1]


def test_nsight_against_a_plain_sum():
    kernels = tracetune.devices(opened(of_other_tools("nsys/h100-2gpu.sqlite")), "kernel").query("kind != 'copy'")
    assert kernels.visits.sum() == 3442
    assert kernels.time.sum() == pytest.approx(44_829_522e-9, abs=1e-9)
