from labctl.hosts.sampler import core_sample, parse_stat


def sample_between(before, after):
    return core_sample(parse_stat(f"{before}\nctxt 10", 0), parse_stat(f"{after}\nctxt 30", 2))


def test_cores_are_keyed_by_number_and_a_new_one_makes_no_spike():
    sample = sample_between(
        "cpu 9 9 9 9\ncpu0 0 0 0 0\ncpu2 0 0 0 0\ncpu4 0 0 0 0",
        "cpu0 10 0 0 90\ncpu1 90000 0 0 5\ncpu2 0 0 20 80\ncpu4 0 0 0 100",
    )
    assert (sample.cpus, sample.busy(), sample.context_switches_per_s) == ((0, 2, 4), [10, 20, 0], 10)


def test_iowait_that_goes_down_is_clamped():
    sample = sample_between("cpu0 0 0 0 0 500 0 0 0", "cpu0 50 0 0 50 498 0 0 0")
    assert (list(sample.iowait), sample.busy()) == ([0], [50])


def test_guest_time_is_not_counted_twice():
    assert sample_between("cpu0 0 0 0 0 0 0 0 0 0 0", "cpu0 50 0 0 50 0 0 0 0 50 0").busy() == [50]


def test_each_share_has_its_own_columns():
    sample = sample_between("cpu0 0 0 0 0 0 0 0 0", "cpu0 10 5 20 30 7 3 9 16")
    columns = (sample.user, sample.system, sample.irq, sample.iowait, sample.steal)
    assert [column[0] for column in columns] == [15, 20, 12, 7, 16]


def test_counters_that_were_reset_give_no_sample():
    assert core_sample(parse_stat("cpu0 900 0 0 900\nctxt 900", 0), parse_stat("cpu0 1 0 0 950\nctxt 5", 1)) is None
