"""Programs that lose their time to the kernel or to a library, and their mended twins."""

import subprocess

import pytest

from tests.support.diagnosing import assert_blames, built, diagnose, findings_of
from tests.support.needs import need
from tests.support.recording import build, record
from tracetune.analyses.findings.libraries.names import plain_name
from tracetune.tuning.from_traces import for_finding

# Each program, and words of its first remedy.
FIRST_REMEDIES = {
    "page_faults/scratch.c": "GLIBC_TUNABLES=glibc.malloc.mmap_max=0",
    "page_faults/temporaries.cpp": "trim_threshold",
    "allocation/queue.c": "Allocate once",
    "allocation/neighbours.cpp": "Allocate once",
    "library_call/upper.c": "Take the length once",
    "library_call/potential.cpp": "x*x",
    "file_io/bytewise.c": "in each call",
    "file_io/log.cpp": "std::endl",
}


@pytest.mark.one_in(5)
@pytest.mark.parametrize("family", ["gcc", "clang"])
@pytest.mark.parametrize("program", FIRST_REMEDIES)
def test_the_first_finding_names_the_cause_and_the_twin_lacks_it(tmp_path, program, family):
    kind = program.partition("/")[0]
    first = diagnose(tmp_path, program, family)[0]
    assert_blames(first, kind, program)
    assert FIRST_REMEDIES[program] in first.remedies[0].text
    least, most = first.gain_range_s
    assert 0 <= least < first.gain_s < most
    assert kind not in [finding.kind for finding in diagnose(tmp_path, program, family, "-DMENDED")]


@pytest.mark.parametrize(("inlining", "is_offered"), [("always_inline", True), ("noinline", False)])
def test_vector_maths_is_offered_only_for_a_call_in_a_loop(tmp_path, inlining, is_offered):
    source = """
        #include <math.h>
        static inline __attribute__((INLINING)) double score(double value) { return 2 * log(value) - 1; }
        int main(void) {
            double sum = 0;
            for (int step = 1; step < 100000000; step++) sum += score(step);
            return sum < 0;
        }"""
    trace = record(build(tmp_path, "gcc", source, "-g", f"-DINLINING={inlining}", "-lm", exact=False))
    first = findings_of(trace)[0]
    assert (first.kind, first.evidence["function"]) == ("library_call", "log")
    assert any("-ffast-math" in remedy.flags for remedy in first.remedies) == is_offered


def without_debug_files(folder, *libraries):
    """Linker flags for copies of these libraries that lead to no debug files, whether or not the machine has those."""
    for library in libraries:
        found = subprocess.run([need("gcc"), f"-print-file-name={library}"], capture_output=True, text=True, check=True)
        removals = ["-R", ".gnu_debuglink", "-R", ".note.gnu.build-id"]
        subprocess.run([need("objcopy"), *removals, found.stdout.strip(), folder / library], check=True)
    return "-Wl,-rpath,$ORIGIN"


@pytest.mark.parametrize("program", ["allocation/queue.c", "library_call/upper.c"])
def test_a_stripped_libc_hides_no_call(tmp_path, program):
    first = diagnose(tmp_path, program, "gcc", without_debug_files(tmp_path, "libc.so.6"))[0]
    assert_blames(first, program.partition("/")[0], program)
    assert first.evidence["function"] in ("malloc", "strlen")
    assert first.evidence["share"] > 0.5


def test_a_remedy_of_the_environment_removes_its_finding(tmp_path, monkeypatch):
    program = built(tmp_path, "page_faults/temporaries.cpp")
    first = findings_of(record(program))[0]
    ((name, value),) = first.remedies[0].environment
    assert for_finding(first, {}).space.remedies[0] == f"{name}={value}"
    monkeypatch.setenv(name, value)
    assert "page_faults" not in [finding.kind for finding in findings_of(record(program))]


def test_without_lines_the_call_is_named_but_no_line_of_libc(tmp_path):
    first = diagnose(tmp_path, "library_call/upper.c", "gcc", "-g0")[0]
    assert (first.kind, first.evidence["function"], first.file) == ("library_call", "strlen", None)
    assert "-g" in first.explanation


def test_code_of_the_program_is_no_library_call_for_lying_in_a_library_or_for_its_name(tmp_path):
    (tmp_path / "library.c").write_text("""
        unsigned long times(unsigned long last) {
            unsigned long steps = 0;
            while (--last)
                for (unsigned long value = last; value > 1; steps++) value = value & 1 ? 3 * value + 1 : value / 2;
            return steps;
        }""")
    subprocess.run([need("gcc"), "-O2", "-shared", "-fPIC", "library.c", "-o", "libapp.so"], cwd=tmp_path, check=True)
    main = "unsigned long times(unsigned long); int main(void) { return !times(1000000); }"
    trace = record(build(tmp_path, "gcc", main, "-g", "-L.", "-lapp", "-Wl,-rpath,$ORIGIN", exact=False))
    assert "library_call" not in [finding.kind for finding in findings_of(trace)]


@pytest.mark.parametrize(
    ("symbol", "name"),
    [
        ("__memmove_avx_unaligned_erms", "memmove"),
        ("__GI___libc_malloc", "malloc"),
        ("__isoc99_sscanf", "sscanf"),
        ("__ieee754_pow_fma", "pow"),
        ("_IO_getc", "getc"),
        ("pread64", "pread"),
        ("operator new(unsigned long)", "operator new"),
        ("std::ostream& std::ostream::_M_insert<long>(long)", "std::ostream::_M_insert"),
        ("_gfortran_st_write", "_gfortran_st_write"),
    ],
)
def test_a_function_gets_the_name_that_the_program_uses(symbol, name):
    assert plain_name(symbol) == name
