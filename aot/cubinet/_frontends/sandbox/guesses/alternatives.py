"""Check that no made-up answer has shaped a kernel, by importing again with the other answers."""

import functools
import multiprocessing
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection

from ...._model.program import Advice
from ...._support import interrupts, workers
from ...._support.errors import BuildError, Failures
from ...._support.paths import Locations
from ... import RetryError
from . import answers, watching
from .answers import Guess

Answers = dict[str, int]
Portraits = dict[str, dict[str, str]]  # kernel -> what decides its code -> a digest of that

_MAX_COMBINATIONS = 16  # of several changed answers; each answer alone is always tried
_MAX_RETRY_DEPTH = 4
_REMEDY = "Pass the value as an argument, or fix the answer in a 'setup' function."


@dataclass(frozen=True)
class Outcome:
    guesses: list[Guess]
    portraits: Portraits
    complete: bool  # every kernel was found
    accidents: list[str]


class Rehearsals:
    """Imports in forks of a process that was set aside before the author's code ran."""

    def __init__(self, connection: Connection, locations: Locations) -> None:
        self._connection = connection
        self._locations = locations

    def look_for_better_answers(self) -> None:
        """After a failed import. Perhaps one of the last guesses ran into a guard.

        Any other failure stands: an answer that merely avoids it could be the wrong one.
        """
        failed = [(Answers(), list(answers.made.values()))]
        for _ in range(0 if answers.answers or answers.accidents else _MAX_RETRY_DEPTH):
            trials = [t for fixed, made in failed[:3] for t in _changes(fixed, made, len(made) - 2)]
            outcomes = self._run(trials)
            for trial, outcome in zip(trials, outcomes, strict=True):
                if outcome.complete:
                    raise RetryError(trial)
            if any(outcome.accidents for outcome in outcomes):
                return
            failed = [(t, outcome.guesses) for t, outcome in zip(trials, outcomes, strict=True)]
            failed.sort(key=lambda pair: -len(pair[1]))  # those that came furthest

    def watch(self) -> list[Advice]:
        """Add to `answers.made` the guesses that only a watched import can see."""
        (watched,) = self._run([{}])
        made = {each.question: each for each in watched.guesses} | answers.made
        answers.made.clear()
        answers.made.update(made)
        if watched.complete:
            return []
        cause = f" ({watched.accidents[0]})" if watched.accidents else ""
        message = (
            f"a second import of the kernels fails{cause}, so tests such as `is None` of a stub's "
            "value went unseen. Check that no kernel depends on one."
        )
        return [Advice(message)]

    def compare(self, portraits: Portraits, failures: Failures) -> list[Advice]:
        """Each kernel that depends on a guess goes to `failures`."""
        made = list(answers.made.values())
        trials = list(_changes({}, made))
        allowance = len(trials) + _MAX_COMBINATIONS
        inexact = {guess.question for guess in made if not guess.complete}
        compared: dict[str, set[str]] = {}
        advice: list[Advice] = []
        while trials and allowance and not all(kernel in failures for kernel in portraits):
            batch, trials = trials[:allowance], trials[allowance:]
            allowance -= len(batch)
            for trial, outcome in zip(batch, self._run(batch), strict=True):
                changed = next(g for g in outcome.guesses + made if g.question == list(trial)[-1])
                self._refuse_difference(changed, portraits, outcome.portraits, failures)
                compared.setdefault(changed.question, set()).update(outcome.portraits)
                advice += self._gaps(changed, portraits, outcome)
                if changed.complete:
                    # A made-up number or text gets its warning anyway, so once is enough.
                    later = _changes(trial, outcome.guesses)
                    trials += [each for each in later if list(each)[-1] not in inexact]
        portraits = {kernel: each for kernel, each in portraits.items() if kernel not in failures}
        return self._doubts(made, portraits, compared, exhausted=not trials) + advice

    def _gaps(self, guess: Guess, portraits: Portraits, outcome: Outcome) -> list[Advice]:
        """The kernels that only one of two imports has, where that may be a mistake."""
        answer = f"another answer to {guess.question}, and {guess.reason}"
        texts = [
            f"{kernel} is left out: it exists only with {answer}."
            for kernel in sorted(outcome.portraits.keys() - portraits)
        ]
        if outcome.accidents and portraits.keys() - outcome.portraits:
            texts.append(
                f"the kernels could not be compared: the import fails ({outcome.accidents[0]}) "
                f"with {answer}."
            )
        remedy = "Fix the answer in a 'setup' function."
        return [self._advice(guess.position, f"{text} {remedy}") for text in texts]

    def _refuse_difference(
        self, guess: Guess, ours: Portraits, theirs: Portraits, failures: Failures
    ) -> None:
        for kernel, portrait in ours.items():
            other = theirs.get(kernel, portrait)
            parts = [p for p in portrait | other if portrait.get(p) != other.get(p)]
            if parts and kernel not in failures:
                message = (
                    f"{self._at(guess)}: {kernel} depends on {guess.question}, but {guess.reason}. "
                    f"Another answer changes {parts[0]}. {_REMEDY}"
                )
                failures.add(kernel, BuildError(message))

    def _doubts(
        self,
        made: list[Guess],
        portraits: Portraits,
        compared: dict[str, set[str]],
        exhausted: bool,
    ) -> list[Advice]:
        by_line = {}
        for guess in (guess for guess in made if not guess.complete):
            unchecked = sorted(set(portraits) - compared.get(guess.question, set()))
            if unchecked and guess.choices > 1:
                raise BuildError(
                    f"{self._at(guess)}: {unchecked[0]} may depend on {guess.question}, but "
                    f"{guess.reason}, and the import fails with other values. {_REMEDY}"
                )
            by_line[guess.position] = (
                f"the build made up {guess.question}, since {guess.reason}, and cannot try "
                "every value. Check that no kernel depends on it."
            )
        if not exhausted:
            by_line[made[0].position] = (
                f"from here on the build made up {len(made)} answers. None alone changes a kernel, "
                "but there are too many combinations to try. Fix some in a 'setup' function."
            )
        return [self._advice(position, text) for position, text in by_line.items()]

    def _advice(self, position: answers.Position, text: str) -> Advice:
        return Advice(text, self._locations.portable(position[0]), position[1])

    def _run(self, trials: list[Answers]) -> list[Outcome]:
        self._connection.send((trials, {package for _, package in answers.users}))
        outcomes: list[Outcome] | Exception = self._connection.recv()
        if isinstance(outcomes, Exception):
            raise outcomes
        return outcomes

    def _at(self, guess: Guess) -> str:
        return f"{self._locations.portable(guess.position[0])}:{guess.position[1]}"


@contextmanager
def rehearsals(
    survey: Callable[[], tuple[Portraits, bool]], jobs: int, locations: Locations
) -> Iterator[Rehearsals]:
    """`survey` imports the author's code, and tells its kernels and whether it found them all."""
    ours, theirs = multiprocessing.Pipe()
    process = multiprocessing.get_context("fork").Process(
        target=_serve, args=(theirs, ours, survey, jobs)
    )
    with interrupts.deferred():
        process.start()
    theirs.close()
    try:
        yield Rehearsals(ours, locations)
    finally:
        process.kill()
        process.join()
        ours.close()


def _changes(fixed: Answers, made: list[Guess], start: int = 0) -> Iterator[Answers]:
    """Each way to answer as before up to one guess that is not fixed, and then differently."""
    for index, guess in enumerate(made):
        if index >= start and guess.question not in fixed:
            before = {earlier.question: earlier.chosen for earlier in made[:index]}
            others = (choice for choice in range(guess.choices) if choice != guess.chosen)
            yield from (before | {guess.question: choice} for choice in others)


def _serve(
    connection: Connection,
    other_end: Connection,
    survey: Callable[[], tuple[Portraits, bool]],
    jobs: int,
) -> None:
    def rehearse(trial: Answers, packages: set[str]) -> Outcome:
        for stream in (1, 2):  # the author has seen what the import prints
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
        answers.answers.update(trial)
        watching.begin(packages)
        portraits, complete = survey()
        return Outcome(list(answers.made.values()), portraits, complete, answers.accidents)

    interrupts.leave_to_parent()
    other_end.close()
    with suppress(EOFError, ConnectionError):
        while True:
            trials, packages = connection.recv()
            tasks = [
                workers.Task(
                    f"with another answer to {[*trial][-1] if trial else 'a stub'}",
                    functools.partial(rehearse, trial, packages),
                )
                for trial in trials
            ]
            try:
                outcomes = dict(workers.run(tasks, jobs, tasks_per_worker=1))
                connection.send([outcomes[index] for index in range(len(tasks))])
            except (BuildError, RuntimeError) as error:
                connection.send(error)
