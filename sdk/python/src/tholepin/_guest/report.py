"""Says where in the author's code an exception happened."""

from types import TracebackType

_MOST_FRAMES = 8


def describe(error: BaseException, project: str) -> str:
    """One line: the exception, then the author's frames from the innermost outwards."""
    try:
        text = f"{type(error).__name__}: {error}".removesuffix(": ")
    except Exception:
        text = type(error).__name__
    places = author_frames(error.__traceback__, project)
    if not places:
        return text
    if len(places) > _MOST_FRAMES:
        places = [*places[: _MOST_FRAMES - 1], "...", places[-1]]
    return f"{text} (at {', from '.join(places)})"


def author_frames(traceback: TracebackType | None, project: str) -> list[str]:
    places = []
    while traceback:
        code = traceback.tb_frame.f_code
        if code.co_filename.startswith(project):
            place = f"{code.co_filename.removeprefix(project)}:{traceback.tb_lineno}"
            places.append(place if code.co_name == "<module>" else f"{place} in {code.co_name}")
        traceback = traceback.tb_next
    return places[::-1]
