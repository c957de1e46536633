"""Finding streaks of errors that are too long to be chance."""

import math
import time
from dataclasses import dataclass

from binopt._execution._calls import Call
from binopt._study import Study

# These are our own choices, not a paper's.
SIGNIFICANCE = 0.003  # the chance of a streak, below which it is suspicious
SHORT_STREAK = 3  # the shortest that can be suspicious
LONG_STREAK = 10  # this is suspicious whatever the failure rate
SIGNAL_SECONDS = 5.0  # an error this long before a signal may be caused by the same signal


@dataclass
class Streak:
    """Calls that were started one after another, and have all failed."""

    calls: list[Call]
    is_first: bool  # it begins with the first call of the run
    is_over: bool  # the call started next has worked


class Streaks:
    """The errors of one run, in the order of starting, since errors often finish early."""

    def __init__(self, study: Study) -> None:
        self._study = study
        self._n_started = 0
        self._places: dict[Call, int] = {}  # of the calls in flight, in that order
        self._errors: dict[int, Call] = {}  # by place, until they are taken
        self._worked: set[int] = set()
        self._latest = -1  # a place in the streak that has changed last
        self._recent: list[Call] = []
        self._shortest = SHORT_STREAK

    def on_start(self, call: Call) -> None:
        self._places[call] = self._n_started
        self._n_started += 1

    def on_end(self, call: Call) -> bool:
        """Tell whether a call changes a streak."""
        if (place := self._places.pop(call, None)) is None:
            return False
        if not call.has_value:
            self._errors[place] = call
            self._recent += [call] if call.outcome.y is None else []  # no signal causes a NaN
        else:
            self._worked.add(place)
            self._recent = [each for each in self._recent if each.ended > call.started]
            place -= 1
        if place in self._errors:
            self._latest = place
        return place in self._errors

    def latest(self) -> Streak:
        """Return the streak that has changed last, which may be empty."""
        first = end = self._latest + 1
        while first - 1 in self._errors:
            first -= 1
        while first < end and end in self._errors:
            end += 1
        calls = [self._errors[place] for place in range(first, end)]
        return Streak(calls, is_first=first == 0, is_over=end in self._worked)

    def is_suspicious(self, streak: Streak) -> bool:
        length = len(streak.calls)
        if length < self._shortest:
            return False
        numbers = {call.trial.number for call in streak.calls}
        others = [trial for trial in self._study.told if trial.number not in numbers]
        if any(call.outcome.error for call in streak.calls):
            is_rare = _is_rare(length, [trial.error is not None for trial in others])
            return length >= LONG_STREAK or is_rare
        # None usually reports a failed design, and NaN nearly always does.
        is_rare = all(call.outcome.y is None for call in streak.calls)
        is_rare = is_rare or _is_rare(length, [trial.state == "failed" for trial in others])
        return length >= LONG_STREAK and is_rare and not (streak.is_first and streak.is_over)

    def take(self, streak: Streak) -> list[int]:
        """Return the trials of a streak and of the errors that overlapped it, and forget them."""
        later = [each for each in self._errors.values() if each.ended > streak.calls[0].started]
        taken = dict.fromkeys([*streak.calls, *later])
        self._errors = {place: each for place, each in self._errors.items() if each not in taken}
        return [call.trial.number for call in taken]

    def on_false_alarm(self, length: int) -> None:
        """Suspect only longer streaks, so that a problem with many failures pays for few checks."""
        self._shortest = max(self._shortest, 2 * length)

    def recent(self) -> list[int]:
        """Return the trials that have failed in the last seconds, unless a later call worked."""
        since = time.monotonic() - SIGNAL_SECONDS
        self._recent = [call for call in self._recent if call.ended > since]
        return [call.trial.number for call in self._recent]


def _is_rare(length: int, earlier: list[bool]) -> bool:
    """Tell whether so many events in a row are unlikely, by Laplace's rule of succession."""
    count = sum(earlier)
    return math.prod((count + 1 + i) / (len(earlier) + 2 + i) for i in range(length)) < SIGNIFICANCE
