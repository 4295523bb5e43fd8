# Whoever tunes Treadle must not read the files in this folder, or the runs of their tasks.
"""These tasks measure what tuning is worth on work that it has not seen. A model wrote them."""

from . import chores, edits, fixes, questions

# They are sorted so that an index does not point to a twin in the tuning half.
TASKS = sorted(
    [*edits.TASKS, *fixes.TASKS, *chores.TASKS, *questions.TASKS], key=lambda task: task.name
)
