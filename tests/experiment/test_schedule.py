from labctl.experiment.plan.schedule import profile_order


def test_each_even_round_reverses_the_one_before():
    rounds = [profile_order("abcd", round, 1) for round in range(1, 9)]
    assert all(sorted(order) == list("abcd") for order in rounds)
    assert rounds[1::2] == [order[::-1] for order in rounds[::2]]
    assert len({tuple(order) for order in rounds[::2]}) > 1


def test_shuffle_is_fair_and_each_host_has_its_own():
    firsts = [profile_order("abc", 1, seed)[0] for seed in range(3000)]
    assert all(900 < firsts.count(name) < 1100 for name in "abc")
    assert len({tuple(profile_order("abcdef", 1, 1, position)) for position in range(5)}) == 5
