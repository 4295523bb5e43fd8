"""Whoever tunes may read these tasks and their runs. A model wrote them."""

from . import chores, edits, fixes, questions

TASKS = [*edits.TASKS, *fixes.TASKS, *chores.TASKS, *questions.TASKS]
