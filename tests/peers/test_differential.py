from differential import KINDS, fuzz, silent_rules


def test_random_graphs_keep_their_outputs_and_reach_every_rule(refold):
    tally = fuzz(refold.path, first=0, count=1000)
    assert tally.faults == []
    assert set(tally.kinds) == KINDS
    assert silent_rules(refold.path, tally) == []
