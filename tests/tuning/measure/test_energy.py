import time

from tracetune.tuning.measure.energy import EnergyMeter


def powercap(folder):
    """A package and a part of it, whose counters hold 10 J and stand at 9 J."""
    for name, kind in (("intel-rapl:0", "package-0"), ("intel-rapl:0:0", "core")):
        zone = folder / name
        zone.mkdir()
        (zone / "name").write_text(kind)
        (zone / "energy_uj").write_text("9000000")
        (zone / "max_energy_range_uj").write_text("9999999")

    def set_counter(joules):
        (folder / "next").write_text(str(joules * 1_000_000))
        (folder / "next").replace(folder / "intel-rapl:0/energy_uj")

    return set_counter


def test_energy_is_summed_over_packages_and_wraps(tmp_path):
    set_counter = powercap(tmp_path)
    with EnergyMeter(tmp_path).measuring() as energy:
        set_counter(2)
    assert energy.joules == 3


def test_a_counter_may_wrap_several_times_in_a_run(tmp_path):
    set_counter = powercap(tmp_path)
    with EnergyMeter(tmp_path, interval_s=0.005).measuring() as energy:
        for joules in (5, 1, 7, 3):
            set_counter(joules)
            time.sleep(0.2)
    assert energy.joules == 24


def test_without_counters_there_is_no_figure(tmp_path):
    with EnergyMeter(tmp_path).measuring() as energy:
        pass
    assert energy.joules is None
