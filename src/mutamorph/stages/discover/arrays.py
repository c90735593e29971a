"""The laws of large arrays, through their structure."""

from collections.abc import Iterator

from mutamorph.stages.discover.fitting import Fitter
from mutamorph.stages.discover.form import Form, Group, up_to
from mutamorph.stages.discover.relation import Statement
from mutamorph.stages.discover.settings import ARRAYS
from mutamorph.stages.discover.solver import Solver

_ARRAY_MAPS = ["swapped({})", "rolled({})", "-{}", "2*{}", "{} + 1", "repeated({})"]
_MATRIX_MAPS = ["transposed({})", "first_doubled({})", "second_added({})"]


def search_arrays(solver: Solver) -> list[Statement]:
    """Changes to one argument or to all arrays at once, and the same or none to the result."""
    fitter, shapes = Fitter(solver), solver.program.arguments
    source = tuple(f"x{index}" for index in range(len(shapes)))
    arrays = tuple(index for index, shape in enumerate(shapes) if shape)

    def run(change: str, group: Group) -> tuple[str, ...]:
        changed = {index: change.format(f"x{index}", f"y{index}") for index in group}
        return tuple(changed.get(index, name) for index, name in enumerate(source))

    def forms(changes: list[str], group: Group) -> Iterator[Form]:
        runs = (source, *(run(change, group) for change in changes))
        yield (form := Form(ARRAYS, runs, up_to(len(changes))))
        if solver.program.shape and len(changes) == 1:
            for view in ["flipped({})", *changes * changes[0].endswith(")")]:
                yield form._replace(views=(view.format("{f}"), "{f}"))

    found: list[Statement] = []
    holds_alone = set()
    for group in dict.fromkeys([*((index,) for index in range(len(shapes))), arrays or (0,)]):
        rank = min(len(shapes[index]) for index in group)
        maps = _ARRAY_MAPS + _MATRIX_MAPS * (rank == 2) if rank else _ARRAY_MAPS[2:5]
        sets = [*([text] for text in maps), ["{1}", "{0} + {1}"]]
        if rank == 2 and all(len(set(shapes[index])) == 1 for index in group):
            sets.append(["{1}", "matmul({0}, {1})"])
        for changes in sets:
            if len(group) > 1 and all((index, changes[-1]) in holds_alone for index in group):
                continue
            solved = (fitter.solve(form, 4) for form in forms(changes, group))
            if law := next(filter(None, solved), None):
                found += law.statements
                holds_alone |= {(index, changes[-1]) for index in group}
    return found
