"""Makes `zig cc` take clang's arguments, with clang's defaults."""

from lanewise.drivers.clang.arguments import is_source, options_in

_STOPS_BEFORE_LINKING = frozenset({"-c", "-S"})


def translated(arguments: list[str]) -> list[str]:
    """zig would build for this very CPU, with debug info, frame pointers, NDEBUG or a sanitizer, and at most -O2.

    >>> translated(["-O3", "-march=x86-64-v3", "-g"])[-5:]
    ['-O3', '-mcpu=x86_64_v3', '-g', '-Xclang', '-O3']
    """
    options = [each for _, each in options_in(arguments)]
    level = next((each for each in reversed(options) if each.startswith("-O")), "-O0")
    defaults = ["-fno-sanitize=undefined", "-Wno-date-time"]
    if not any(each.startswith(("-march=", "-mcpu=")) for each in options):
        defaults.append("-mcpu=baseline")
    if not any(each.startswith("-g") for each in options):
        defaults.append("-g0")
    if level != "-O0":
        defaults += ["-UNDEBUG", "-fomit-frame-pointer", "-fno-stack-protector"]
    spelt = [
        "-mcpu=" + each.partition("=")[2].replace("-", "_") if each.startswith(("-march=", "-mcpu=")) else each
        for each in arguments
    ]
    return defaults + spelt + ["-Xclang", "-O3"] * (level in ("-O3", "-O4", "-Ofast"))


def separated(arguments: list[str], folder: str) -> tuple[list[list[str]], list[str]]:
    """Calls that each compile one source, and the call that links (empty if none does).

    `zig cc -###` shows only how one source is compiled, since its linker is no separate program.
    """
    sources: dict[int, list[str]] = {}
    dropped: set[int] = set()  # where the inputs and their languages are
    output: list[int] = []
    language: list[str] = []
    for at, each in options_in(arguments):
        if each.startswith("-x"):
            span = range(at, at + 1 + (each == "-x"))
            dropped.update(span)
            language = [] if arguments[span[-1]].endswith("none") else [arguments[index] for index in span]
        elif each == "-o":
            output = [at, at + 1]
        elif is_source(each) or (language and (each == "-" or not each.startswith("-"))):
            sources[at] = [*language, each]
    links = _STOPS_BEFORE_LINKING.isdisjoint(arguments)
    if not links and len(sources) < 2:
        return [arguments], []
    others = {at for at, each in options_in(arguments) if each.endswith((".o", ".a", ".so", ".s", ".S"))}
    common = [each for at, each in enumerate(arguments) if at not in {*dropped, *sources, *output, *others}]
    if not links:
        inputs = [*sources.values(), *([arguments[at]] for at in sorted(others))]
        return [[*common, *(arguments[at] for at in output), *each] for each in inputs], []
    compiles = [[*common, "-Qunused-arguments", "-c", "-o", f"{folder}/{at}.o", *each] for at, each in sources.items()]
    return compiles, [
        f"{folder}/{at}.o" if at in sources else each for at, each in enumerate(arguments) if at not in dropped
    ]
