"""Explains every source of a `compile_commands.json`, on all cores, as one report."""

import json
import os
import shlex
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor, as_completed
from contextlib import chdir
from multiprocessing import get_context
from typing import NamedTuple

from lanewise.drivers.clang.arguments import expand_response_files, is_source, options_in
from lanewise.drivers.files import read_input
from lanewise.errors import InputError
from lanewise.report.findings import Explanation, Unit
from lanewise.report.positions import shown_path

DATABASE = "compile_commands.json"


class Command(NamedTuple):
    source: str  # absolute
    flags: list[str]


def read_database(build: str) -> tuple[str, list[Command]]:
    """Its path, and the first command for each C or C++ source."""
    path = os.path.join(build, DATABASE) if os.path.isdir(build) else build
    if not os.path.exists(path):
        raise InputError(
            f"there is no {path}; CMake writes one with -DCMAKE_EXPORT_COMPILE_COMMANDS=ON, and Meson always"
        )
    commands: dict[str, Command] = {}
    try:
        for entry in json.loads(read_input(path)[0]):
            folder = os.path.abspath(os.path.join(os.path.dirname(path), entry["directory"]))
            source = os.path.normpath(os.path.join(folder, entry["file"]))
            if is_source(source) and source not in commands:
                words = entry.get("arguments") or shlex.split(entry["command"])
                commands[source] = Command(source, _flags(words, folder, source))
    except (ValueError, TypeError, KeyError, AttributeError) as error:
        what = f"an entry has no {error}" if isinstance(error, KeyError) else error
        raise InputError(f"{path} is not a compilation database: {what}") from None
    if not commands:
        raise InputError(f"{path} lists no C or C++ source")
    return path, list(commands.values())


def _flags(words: list[str], folder: str, source: str) -> list[str]:
    """Without the compiler, what launches it, and the source."""
    start = next((at for at, each in enumerate(words) if each.startswith(("-", "@")) or is_source(each)), len(words))
    with chdir(folder if os.path.isdir(folder) else os.curdir):
        flags = expand_response_files(words[start:])
    dropped = {at for at, it in options_in(flags) if it == "--" or os.path.normpath(os.path.join(folder, it)) == source}
    as_cxx = ["-xc++"] * (source.endswith(".c") and words[start - 1].rstrip("-0123456789").endswith("++"))
    return [f"-working-directory={folder}", *as_cxx, *(each for at, each in enumerate(flags) if at not in dropped)]


def chosen(commands: list[Command], paths: list[str]) -> list[Command]:
    """Those of these files, or in these folders; all, if there is no path."""
    inside = {
        path: [it for it in commands if f"{os.path.realpath(it.source)}/".startswith(f"{os.path.realpath(path)}/")]
        for path in paths
    }
    for path in (path for path, found in inside.items() if not found):
        raise InputError(f"the compilation database has no command for {path}")
    return [each for each in commands if not paths or any(each in found for found in inside.values())]


def explain_project(
    path: str, commands: list[Command], explain: Callable[[Command], Explanation], done: Callable[[str], None]
) -> Explanation:
    """A source that cannot be compiled is listed with its error. `done` is told of each."""
    parts: dict[str, Explanation | InputError] = {}
    pool = ProcessPoolExecutor(len(os.sched_getaffinity(0)), get_context("spawn"))
    try:
        longest_first = sorted(commands, key=lambda it: -os.path.getsize(it.source) if os.path.isfile(it.source) else 0)
        pending = {pool.submit(explain, each): each.source for each in longest_first}
        for future in as_completed(pending):
            error = future.exception()
            parts[pending[future]] = error if isinstance(error, InputError) else future.result()
            done(shown_path(pending[future]))
    finally:
        pool.shutdown(cancel_futures=True)
    return _joined(path, {each.source: parts[each.source] for each in commands})


def _joined(path: str, parts: dict[str, Explanation | InputError]) -> Explanation:
    """A function of a header is kept once."""
    whole, seen = Explanation(path, [], [], {}, []), set[object]()
    explained = [each for each in parts.values() if isinstance(each, Explanation)]
    if not explained:
        raise InputError(f"no source of {path} can be explained; the first: {next(iter(parts.values()))}")
    for source, part in parts.items():
        name = shown_path(source)
        whole.units.append(Unit(name, str(part) if isinstance(part, InputError) else ""))
        if isinstance(part, InputError):
            whole.warnings.append(f"{name} is left out: {part}")
            continue
        for function in part.functions:
            said = function.symbol, function.position, *(each.remark.message for each in function.findings)
            function.unit = name
            whole.functions += [function] * (said not in seen)
            seen.add(said)
        whole.sources |= part.sources
        whole.warnings += part.warnings
    whole.functions.sort(key=lambda each: each.importance, reverse=True)
    whole.unmatched = [each for each in explained[0].unmatched if all(each in part.unmatched for part in explained)]
    whole.names = sorted({name for each in explained for name in each.names})
    return whole
