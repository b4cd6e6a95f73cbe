from tracetune.tuning.measure.energy import EnergyMeter


def test_energy_is_summed_over_packages_and_wraps(tmp_path):
    for folder, name in (("intel-rapl:0", "package-0"), ("intel-rapl:0:0", "core")):
        zone = tmp_path / folder
        zone.mkdir()
        (zone / "name").write_text(name)
        (zone / "energy_uj").write_text("9000000")
        (zone / "max_energy_range_uj").write_text("9999999")
    meter = EnergyMeter(tmp_path)
    before = meter.read()
    (tmp_path / "intel-rapl:0/energy_uj").write_text("2000000")
    assert meter.joules_since(before) == 3
