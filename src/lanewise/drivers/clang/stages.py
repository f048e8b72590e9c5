"""Cuts one run of the compiler in two, at the place of its vectorizers.

clang takes no list of passes, but it can skip passes by name. So stage 2 runs the user's own -O level over
our output with all passes skipped but its loop vectorizer and those that follow: the same passes, with the same
settings and the same view of the machine, as in one run of clang.
"""

from lanewise.drivers.clang.jobs import ACTIONS, Job

# What runs after us. A pass that is not listed here is skipped, as long as `_OTHER_PASSES` names it.
CLEAN_UP = (
    "recompute-globalsaa",
    "instcombine",
    "loop-unroll",
    "transform-warning",
    "sroa",
    "infer-alignment",
    "licm",  # takes our broadcasts and gathers of invariant values out of loops
    "loop-sink",
    "instsimplify",
    "div-rem-pairs",
    "simplifycfg",
    "constmerge",
    "globaldce",
    "rel-lookup-table-converter",
)
# Stage 1 skips these, so that we see loops as LLVM's SLP vectorizer does, and none is unrolled twice.
# Short loops of known length are gone by then: that is another pass, loop-unroll-full.
_LEFT_TO_STAGE_TWO = ("loop-unroll", "transform-warning", "div-rem-pairs", "loop-sink", "rel-lookup-table-converter")
_FOR_LOOPS = ("loop-vectorize", "vector-combine")
# The first is the name under which clang 22 knows the inliner, with all the passes that it runs on each function.
_OTHER_PASSES = """
    inliner-ml-advisor-release
    alignment-from-assumptions annotation-remarks annotation2metadata called-value-propagation callsite-splitting
    cg-profile chr deadargelim declare-to-assign drop-unnecessary-assumes early-cse elim-avail-extern float2int
    forceattrs globalopt inferattrs inject-tli-mappings ipsccp loop-deletion loop-distribute loop-load-elim
    loop-rotate loop-vectorize lower-constant-intrinsics lower-expect mem2reg memprof-remove-attributes openmp-opt
    rpo-function-attrs slp-vectorizer tailcallelim vector-combine
""".split()  # noqa: SIM905

# Flags that add passes which cannot be skipped and must not run twice. Stage 1 then runs everything.
_ONE_PIPELINE = (
    *("-fsanitize=", "-fsanitize-coverage", "-fprofile-", "-coverage-", "-fmemory-profile", "-fpseudo-probe"),
    *("-fembed-bitcode", "-fpass-plugin", "-fexperimental-sanitize-metadata"),
)
_PROFILE_USE = ("-fprofile-instrument-use=", "-fprofile-instrument-use-path=")  # stage 1 puts the counts in the IR
_FRONT_END_SWITCHES = ("-sys-header-deps", "-MP", "-H", "-v", "-ftime-trace=", "-discard-value-names", "-verify")
_FRONT_END_VALUED = ("-dependency-file", "-MT", "-header-include-file", "-serialize-diagnostic-file", "-include-pch")


def is_instrumented(job: Job) -> bool:
    return job.without(_PROFILE_USE).has_prefix(_ONE_PIPELINE)


def splits_before_loops(job: Job) -> bool:
    """Whether LLVM's loop vectorizer runs in stage 2. Where it is off, stage 1 still follows a pragma."""
    return "-vectorize-loops" in job.arguments and not is_instrumented(job)


def first_stage(job: Job, output: str) -> Job:
    """Source to optimized text, short of the vectorizers."""
    job = job.without((*ACTIONS, "-vectorize-slp", "-emit-llvm-uselists", "-fembed-bitcode="))
    job = _without_thin_lto(job)
    job = job.redirected("-o", output).adding("-emit-llvm")
    if is_instrumented(job):
        return job
    return _skipping(job, [*_LEFT_TO_STAGE_TWO, *["loop-vectorize"] * splits_before_loops(job)])


def second_stage(job: Job, text: str, output: str, combines: bool) -> Job:
    """The file `text` to what the user asked for.

    LLVM's vector-combine cancels shuffles that its loop vectorizer leaves. It also spoils some of ours, so it runs only
    if `combines` says that there will be such shuffles.
    """
    job = Job((*job.arguments[:-1], text))
    job = job.without((*_FRONT_END_SWITCHES, *_PROFILE_USE, "-vectorize-slp"), _FRONT_END_VALUED)
    job = job.redirected("-x", "ir").redirected("-o", output).adding("-Wno-override-module")
    if job.is_thin:  # relative tables would stop the linker from merging their targets
        job = _without_thin_lto(job).without(ACTIONS).adding("-emit-llvm-bc")
        job = _skipping(job, ["rel-lookup-table-converter"])
    if job.has_prefix(_ONE_PIPELINE):
        return job.adding("-disable-llvm-passes")
    running = _FOR_LOOPS[: 1 + combines] if splits_before_loops(job) else ()
    return _skipping(job, [each for each in _OTHER_PASSES if each not in running])


def thin_stage(job: Job, bitcode: str) -> Job:
    """Stage 2's output, with the summary that ThinLTO's linker reads.

    ThinLTO's own pipeline would leave all vectorizing to the linker. So the stages before this run as without it.
    """
    job = Job((*job.arguments[:-1], bitcode)).redirected("-x", "ir")
    job = job.without((*_FRONT_END_SWITCHES, *_PROFILE_USE), (*_FRONT_END_VALUED, "-opt-record-file"))
    return job.adding("-O0", "-w")


def loop_preview(job: Job, text: str, output: str) -> Job:
    """The file `text` through LLVM's loop vectorizer and the clean-up after it, to text. No global changes."""
    job = Job((*job.arguments[:-1], text)).redirected("-x", "ir").redirected("-o", output)
    job = job.without(
        (*ACTIONS, "-emit-llvm-uselists", *_FRONT_END_SWITCHES, *_PROFILE_USE, "-vectorize-slp"), _FRONT_END_VALUED
    )
    skipped = [
        *(each for each in _OTHER_PASSES if each not in _FOR_LOOPS),
        *_LEFT_TO_STAGE_TWO,
        *("constmerge", "globaldce", "infer-alignment"),
    ]
    return _skipping(_without_thin_lto(job).adding("-emit-llvm", "-w"), skipped)


def _without_thin_lto(job: Job) -> Job:
    return job.without(("-flto=", "-fthin-link-bitcode=")) if job.is_thin else job


def _skipping(job: Job, passes: list[str]) -> Job:
    return job.adding("-mllvm", "-opt-disable=" + ",".join(passes))
