import numpy as np

from tracetune.readers.recording.counters import scaled


def test_a_multiplexed_counter_is_scaled():
    count = np.array([0, 50, 50, 80])
    enabled = np.array([0, 10, 20, 30])
    running = np.array([0, 5, 5, 10])
    assert scaled(count, enabled, running).tolist() == [0, 100, 160, 220]
