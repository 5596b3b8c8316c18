"""Says in sentences which variant is best, and how sure that is."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from decimal import Decimal

from classad._support import counted
from classad.syntax import unparse
from matchmaker.simulator.report.labels import figure_in, format_in_words, variant_letter, variant_title
from matchmaker.simulator.study import Comparison, Decision, Search
from matchmaker.snapshot import abridged


def decision_sentences(comparison: Comparison) -> list[str]:
    """Return the decision, with its main point first. Without a goal, badput is weighed against the mean wait."""
    decision = comparison.decision
    if decision is None:
        return list(_without_a_goal(comparison)) if len(comparison.variants) > 1 else []
    if decision.best is None:
        sentences = list(_no_winner(comparison, decision))
    else:
        sentences = list(_winner(comparison, decision, decision.best))
    if dropping := [
        variant_letter(each) for each in range(len(comparison.variants)) if decision.drops_jobs(each)
    ]:
        sentences.append(
            f"Passed over, for setting aside jobs that another config runs: {abridged(dropping)}. "
            "To allow that, put a bound on set_aside_jobs."
        )
    if comparison.search:
        sentences += _how_it_was_found(comparison, decision, comparison.search)
    return sentences


def _without_a_goal(comparison: Comparison) -> Iterator[str]:
    variants = comparison.running_most_jobs()
    if dropping := [
        variant_letter(each) for each in sorted(set(range(len(comparison.variants))) - set(variants))
    ]:
        yield f"Under {abridged(dropping)}, jobs can never run that do under {variant_letter(variants[0])}."
        yield "The waits and the badput leave those jobs out, and so look better than they are."
        if len(variants) == 1:
            return
    among = "of the others " if dropping else ""
    badputs, waits = comparison.cells("badput_core_hours"), comparison.cells("wait_mean_seconds")
    if len({(badputs[each].mean, waits[each].mean) for each in variants}) == 1:
        yield f"No winner: all {among}give the same badput and the same mean wait."
        return
    thrifty = min(variants, key=lambda each: (badputs[each].mean, waits[each].mean))
    quick = min(variants, key=lambda each: (waits[each].mean, badputs[each].mean))
    if thrifty == quick:
        yield f"By the means, none {among}beats {variant_title(comparison, quick)} on badput or on waiting."
    else:
        yield (
            f"None {among}wins on both counts: {variant_letter(thrifty)} has the least badput, "
            f"and {variant_letter(quick)} the shortest mean wait."
        )
    yield "To name a winner by your own measure, and test its lead against noise, give --minimize and --subject-to."


def _winner(comparison: Comparison, decision: Decision, best: int) -> Iterator[str]:
    goal, score, seeds = decision.goal, decision.scores[best], len(comparison.seeds)
    yield f"The best is {variant_title(comparison, best)}."
    amount = format_in_words(figure_in(goal.objective), score.objective)
    if not goal.subject_to:
        yield f"It has the least {goal.minimize}: {amount}."
    elif decision.runner_up is None:
        yield f"It alone meets {goal.subject_to}. Its {goal.minimize} is {amount}."
    else:
        among = f"the {len(decision.ranking):,} that meet {goal.subject_to}"
        yield f"Of {among}, it has the least {goal.minimize}: {amount}."
    if decision.runner_up is not None:
        yield _lead(comparison, decision, variant_letter(decision.runner_up))
    if score.seeds_within < seeds:
        yield f"It meets the bound on the mean, but misses it under {seeds - score.seeds_within} of the {seeds} seeds."
    elif (
        goal.limit
        and (limited := score.limited)
        and abs(limited.mean - goal.limit.number) < (limited.margin or 0)
    ):
        amount = format_in_words(figure_in(goal.limit.figure), limited)
        yield f"No seed misses the bound, but at {amount} it is within noise of the limit."
    if comparison.seeds_agree:
        yield "Every seed gave the same runs, so this holds for these jobs; they cannot show how others would vary."
    elif comparison.replays_a_history:
        yield "Every seed replays the same history, so this holds for its jobs; they cannot show how others would vary."
    if unknown := abridged(comparison.unknown_effects(best)):
        yield f"It differs from A in {unknown}, whose effect the runs cannot fully show."


def _lead(comparison: Comparison, decision: Decision, runner_up: str) -> str:
    lead = decision.lead
    if lead is None or lead.verdict == "same" or (lead.margin is None and not lead.mean):
        return f"It ties with {runner_up}, and is named for coming first."
    amount = format_in_words(figure_in(decision.goal.objective), lead, is_change=True)
    if lead.margin is None:
        return f"It leads {runner_up} by {amount}, but one seed cannot tell that from noise."
    if lead.verdict != "higher":
        return f"Its lead over {runner_up}, {amount}, may be noise. More --seeds would tell."
    if comparison.seeds_agree:
        return f"It leads {runner_up} by {amount}."
    return f"Its lead over {runner_up}, {amount}, is beyond the noise."


def _no_winner(comparison: Comparison, decision: Decision) -> Iterator[str]:
    goal, search = decision.goal, comparison.search
    if any(score.bound for score in decision.scores):
        yield f"No winner: each config that meets the bound sets jobs aside, or gives {goal.minimize} no value."
        return
    yield f"No config meets {goal.subject_to}."
    names = [variant_title(comparison, each) for each in range(len(comparison.variants))]
    if search and search.found.best is None:
        decision, names = search.found, [each.name for each in search.tried]
    if goal.limit and (nearest := decision.nearest) is not None:
        amount = format_in_words(figure_in(goal.limit.figure), decision.scores[nearest].limited)
        yield f"The nearest is {names[nearest]}, whose {unparse(goal.limit.figure)} is {amount}."


def _how_it_was_found(comparison: Comparison, decision: Decision, search: Search) -> Iterator[str]:
    yield (
        f"A search of {' and '.join(map(str, search.ranges))} tried {counted(len(search.tried), 'point')} under "
        f"{_seeds(search.seeds)}. The figures here are from fresh ones, {_seeds(comparison.seeds)}. "
        f"Runs in all: {search.runs:,}."
    )
    if search.found.best is None:
        return
    favourite = search.tried[search.found.best]
    if not decision.is_best_or_level(comparison.variants.index(favourite)):
        yield f"The fresh seeds do not confirm the best point of the search, {favourite.name}."
    elif not (comparison.seeds_agree or comparison.replays_a_history):
        yield "The fresh seeds confirm the best point of the search."
    for axis in search.ranges:
        tried = sorted({each.point[axis.knob] for each in search.tried}, key=Decimal)
        place = tried.index(favourite.point[axis.knob])
        if neighbours := tried[max(0, place - 1) : place] + tried[place + 1 : place + 2]:
            end = ", an end of its range," if len(neighbours) == 1 else ""
            yield f"Next to {axis.knob}={tried[place]}{end} it tried {' and '.join(neighbours)}."


def _seeds(seeds: Sequence[int]) -> str:
    return f"seed {seeds[0]}" if len(seeds) == 1 else f"seeds {seeds[0]} to {seeds[-1]}"
