from tracetune.tuning.measure.placement import Placement


def test_work_goes_where_it_ends_first():
    placement = Placement()
    placement.learn("quick", builds=[], runs=1, seconds=1)
    placement.learn("slow", builds=[], runs=1, seconds=3.1)
    queued_s = {"quick": 0, "slow": 0}
    assert [placement.place(queued_s, builds=[], runs=1) for _ in range(4)] == ["quick", "quick", "quick", "slow"]
    assert placement.place({"quick": 10, "slow": 0}, builds=[], runs=1) == "slow"
