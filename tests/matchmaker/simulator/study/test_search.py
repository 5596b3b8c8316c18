"""Goals, the choice of the best variant, and the search of ranges."""

import pytest

from classad import ExprTree, InputError
from matchmaker.simulator import Goal, Variant, compare, search, swept
from matchmaker.simulator.report import decision_sentences, verdict
from matchmaker.simulator.study.optimiser import Optimiser
from tests.support.simulation import machines, no_slots, pool, slot, with_machines, workload

EMPTY = no_slots("NEGOTIATOR_INTERVAL = 600")
NODES = with_machines(EMPTY, machines('name = "node"; cpus = 1; memory = 4096'))
# On N cores these run in ceil(69 / N) waves, so 23 is the fewest on which none waits for a fourth.
BACKLOG = workload('user = "a"; backlog = 69; run_time = "1h"')
THREE_WAVES = Goal("cores", "wait_max_seconds < 2.9 * 3600")
AT_RANDOM = workload('user = "a"; per_hour = 6; run_time = "exponential(30m)"')


def decide(sweep, goal, jobs=BACKLOG, seeds=1):
    result = compare(EMPTY, swept([NODES], [sweep]), jobs, goal=goal, hours=3.2, seeds=range(seeds))
    return result.as_dict(), " ".join(decision_sentences(result))


def test_the_search_finds_a_known_optimum_in_under_a_third_of_a_grids_runs():
    result = search(EMPTY, [NODES], ["node.count=1..150"], THREE_WAVES, BACKLOG, hours=3.2, seeds=[0])
    assert result.best.point == {"node.count": "23"}
    assert result.search.runs < 150 / 3
    assert (result.search.seeds, result.seeds) == ([0], [1])
    assert "The fresh seeds confirm" in " ".join(decision_sentences(result))


def test_a_search_keeps_to_its_budget_and_says_if_nothing_meets_the_bound():
    result = search(
        EMPTY, [NODES], ["node.count=1..20"], THREE_WAVES, BACKLOG, hours=3.2, seeds=[0], budget=6
    )
    assert result.best is None and result.search.runs <= 6
    assert decision_sentences(result)[0].startswith("No config meets")
    with pytest.raises(InputError, match="needs from 10"):
        search(EMPTY, [NODES], ["node.count=1..20"], THREE_WAVES, seeds=[0, 1], budget=6)


@pytest.mark.parametrize(
    ("cost", "best"),
    [
        (lambda x, y: abs(x - 13) + (y - 29) ** 2 / 9, (13, 29)),
        (lambda x, y: x + 2 * y if x >= 21 and y >= 8 else None, (21, 8)),
        (lambda x, y: x - y, (0, 39)),
    ],
)
def test_the_optimiser_finds_the_best_of_two_knobs(cost, best):
    optimiser, known = Optimiser([40, 40]), {}
    while best not in known and (points := optimiser.propose(known)):
        known |= {point: cost(*point) for point in points}
    assert best in known and len(known) < 40 * 40 / 10


def test_the_best_is_the_least_of_those_within_the_bound():
    result, text = decide("node.count=40,22,23", THREE_WAVES)
    assert (result["best"], result["runner_up"], result["lead"]["mean"]) == (
        "node.count=23",
        "node.count=40",
        17,
    )
    assert [each["meets_bound"] for each in result["configs"]] == [True, False, True]
    assert "one seed cannot tell" in text and not result["lead"]["beyond_noise"]


def test_if_none_meets_the_bound_the_nearest_is_named():
    result, text = decide("node.count=40,70", Goal("cores", "completed_jobs > 100 - node.count / 10"))
    assert result["best"] is None and text.startswith("No config meets")
    assert (
        "The nearest is B: node.count=10"
        in decide("node.count=5,10", Goal("cores", "completed_jobs >= 69"))[1]
    )


def test_a_lead_is_tested_against_the_noise():
    clear, text = decide("node.count=1,20", Goal("wait_mean_seconds"), AT_RANDOM, seeds=5)
    assert clear["lead"]["beyond_noise"] and "is beyond the noise" in text
    close, text = decide("node.count=6,20", Goal("wait_mean_seconds"), AT_RANDOM, seeds=5)
    assert not close["lead"]["beyond_noise"] and "may be noise" in text


def test_a_variant_does_not_win_by_setting_jobs_aside():
    jobs = workload(
        'user = "a"; backlog = 3; run_time = "1h"; cpus = 2', 'user = "b"; backlog = 1; run_time = "1m"'
    )
    result, text = decide("node.cpus=1,2", Goal("wait_mean_seconds"), jobs)
    assert decide("node.cpus=1,2", None, jobs)[1].startswith("Under A, jobs can never run that do under B.")
    assert [each["unbeaten"] for each in result["configs"]] == [False, True]
    assert result["best"] == "node.cpus=2" and "setting aside jobs that another config runs: A" in text
    assert (
        decide("node.cpus=1,2", Goal("wait_mean_seconds", "set_aside_jobs < 9"), jobs)[0]["best"]
        == "node.cpus=1"
    )


@pytest.mark.parametrize(
    ("minimize", "bound", "cause"),
    [
        (
            "badput_core_hour",
            "true",
            "--minimize: there is no figure badput_core_hour; did you mean badput_core_hours",
        ),
        ('users["a@x"].utilisation', "true", "there is no figure utilisation of users"),
        ('sizes["1 core"].completed_jobs', "true", "there is no figure completed_jobs of sizes"),
        ("preemptions.cores", "true", "is not a number"),
        ("cores +", "true", "--minimize:1:"),
        ("cores > 1", "true", "is not a number"),
        ("cores", "cores", "is not true or false"),
        ("cores", 'users["b@x"].evictions < 1', "no run has b@x among its users, which are: a@x"),
    ],
)
def test_a_mistake_in_a_goal_is_named(minimize, bound, cause):
    with pytest.raises(InputError, match=cause):
        decide("node.count=1,2", Goal(minimize, bound))


def test_changes_that_cancel_in_the_totals_are_told():
    snapshot = pool([slot(1, Start=True, Requirements=ExprTree("START"))], "NEGOTIATOR_INTERVAL = 600")
    jobs = workload(*(f'user = "{user}"; backlog = 1; run_time = "1h"' for user in "ab"))
    first = [f'START = Owner == "{user}" || time() > {snapshot.now + 1800}' for user in "ab"]
    variants = [Variant.as_it_is(snapshot).with_lines([line], "test") for line in first]
    told = " ".join(verdict(compare(snapshot, variants, jobs, hours=3, seeds=[0, 1]), 1))
    assert "Unchanged: badput, evictions, mean wait" in told
    assert "For a@x, the mean wait rises from 0 s" in told and "For b@x, the mean wait falls" in told


def test_a_search_for_machines_may_find_that_none_are_needed():
    snapshot = pool(30, "NEGOTIATOR_INTERVAL = 600")
    goal = Goal("node.count", THREE_WAVES.subject_to)
    result = search(
        snapshot,
        [with_machines(snapshot, NODES.machines)],
        ["node.count=1..3"],
        goal,
        BACKLOG,
        hours=3.2,
        seeds=[0],
    )
    assert result.best.name == "as it is"


def test_a_search_passes_over_the_point_that_has_no_machine():
    result = search(EMPTY, [NODES], ["node.count=0..3"], Goal("cores"), hours=0.1, seeds=[0])
    assert result.decision.scores[result.decision.best].objective.mean == 1


def test_a_seed_in_which_a_user_has_no_job_does_not_miss_their_bound():
    rare = workload('user = "a"; per_hour = 0.2; run_time = "1m"')
    result, _ = decide("node.count=1,2", Goal("cores", 'users["a@x"].wait_max_seconds < 601'), rare, seeds=6)
    first = result["configs"][0]
    assert first["seeds_within_bound"] == 6 > sum("a@x" in run["users"] for run in first["runs"])
