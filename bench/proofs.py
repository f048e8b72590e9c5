#!/usr/bin/env python3
"""How many rewrites the checker proves in some files of IR, C or C++, and what checking costs.

Time is CPU time from a module's text to its optimized text, with imports done and caches warm. With --whole, it is that
of `lanewise opt` from start to end.
"""

import argparse
import gc
import resource
import subprocess
import sys
import tempfile
import time
from collections import Counter
from importlib import import_module
from pathlib import Path

from lanewise.errors import InputError
from lanewise.ir.module import Module
from lanewise.llvm import exchange
from lanewise.optimizer import run_pipeline
from lanewise.options import Options


def module_text(path, march):
    """IR as it is; C and C++ as `lanewise cc -O3` sees them, with the flags of a kernel's first line."""
    if path.suffix not in (".c", ".cpp"):
        return exchange.canonical_text(path.read_bytes(), str(path))
    header = path.read_text().partition("\n")[0]
    flags = [word for word in header.split() if word.startswith("-") and header.startswith("// bench:")]
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "lanewise", "cc", "-O3", "-DNDEBUG", f"-march={march}", *flags, "-c", path]
        ours = ["-flanewise-passes=tidy", f"-flanewise-save-ir={folder}"]
        subprocess.run([*command, *ours, "-o", f"{folder}/object"], check=True)
        return Path(folder, f"{path.stem}.before.ll").read_text()


def timed(text, options):
    gc.collect()
    start, module = time.process_time(), Module(text)
    report = run_pipeline(module, options)
    str(module)
    return report, time.process_time() - start


def whole_command(text, passes, *flags):
    start = resource.getrusage(resource.RUSAGE_CHILDREN)
    command = [
        sys.executable,
        "-m",
        "lanewise",
        "opt",
        "-S",
        *flags,
        *[f"-passes={','.join(passes or ())}"] * bool(passes),
    ]
    subprocess.run(command, input=text.encode(), capture_output=True, check=True)
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - sum(start[:2])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--passes", type=lambda text: tuple(text.split(",")), help="in place of the default pipeline")
    parser.add_argument("--march", default="native", help="for C and C++")
    parser.add_argument("--whole", action="store_true", help="time whole runs of `lanewise opt`")
    parser.add_argument("-v", "--verbose", action="store_true", help="list what is not proved, and slow checks")
    args = parser.parse_args()
    import_module("lanewise.verify.proof.solver")
    proofs, seconds = Counter(), Counter()
    for path in (each for each in args.files if not each.stem.endswith(".hand")):
        try:
            text = module_text(path, args.march)
        except InputError as error:
            print(f"skipped: {error}")
            continue
        timed(text, Options(passes=args.passes, verify=not proofs))  # imports, and fills the caches of costs
        gc.freeze()
        _, plain = timed(text, Options(passes=args.passes, verify=False))
        report, checked = timed(text, Options(passes=args.passes))
        if args.whole:
            plain, checked = whole_command(text, args.passes, "--no-verify"), whole_command(text, args.passes)
        seconds.update(plain=plain, checked=checked)
        for remark in (each for each in report.remarks if each.proof):
            proofs.update([remark.proof, *[f"guards {remark.guard_proof}"] * bool(remark.guard_proof)])
            if args.verbose and {remark.proof, remark.guard_proof} & {"undecided", "refuted"}:
                print(f"{path}: @{remark.function}: {remark.kind}: {remark.proof}: {remark.proof_detail}")
        for warning in report.warnings:
            print(f"{path}: {warning}".partition("\n")[0])
        if args.verbose and checked - plain > max(0.05, plain / 2):
            print(f"{path}: {plain:.2f} s becomes {checked:.2f} s")
    proved = proofs["proved"] + proofs["proved-fast-math"]
    total = proved + proofs["undecided"] + proofs["refuted"]
    print(", ".join(f"{count} {kind}" for kind, count in sorted(proofs.items())))
    added = seconds["checked"] / seconds["plain"] - 1
    share = proved / max(total, 1)
    print(f"proved {proved} of {total} ({share:.1%}); checking adds {added:.0%} to {seconds['plain']:.1f} s")
    return int(proofs["refuted"] > 0)


if __name__ == "__main__":
    raise SystemExit(main())
