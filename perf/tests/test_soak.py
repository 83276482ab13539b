from perf.soak import soak


def test_a_run_killed_at_random_moments_ends_the_same(tmp_path):
    assert soak(tmp_path, kills=2, clips=60, seed=0).total() == 2
