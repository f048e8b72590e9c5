#!/usr/bin/env python3
"""How many rewrites the checker proves in some modules of IR, and what checking costs.

Time is this process's CPU time in the passes, with imports done; reading and printing modules is left out.
"""

import argparse
import time
from collections import Counter
from pathlib import Path

from lanewise.errors import InputError
from lanewise.ir.module import Module
from lanewise.llvm import exchange
from lanewise.options import Options
from lanewise.pipeline import run_pipeline


def timed(text, options):
    module, start = Module(text), time.process_time()
    report = run_pipeline(module, options)
    return report, time.process_time() - start


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--passes", type=lambda text: tuple(text.split(",")), help="in place of the default pipeline")
    parser.add_argument("-v", "--verbose", action="store_true", help="list what is not proved, and slow checks")
    args = parser.parse_args()
    proofs, seconds = Counter(), Counter()
    for path in args.files:
        try:
            text = exchange.canonical_text(path.read_bytes(), str(path))
        except InputError as error:
            print(f"skipped: {error}")
            continue
        if not proofs:
            timed(text, Options(passes=args.passes))  # does the imports
        _, plain = timed(text, Options(passes=args.passes, verify=False))
        report, checked = timed(text, Options(passes=args.passes))
        seconds.update(plain=plain, checked=checked)
        for remark in report.remarks:
            if remark.proof:
                is_apart = (
                    remark.proof == "undecided"
                    and remark.pass_name == "demanded-elements"
                    and "call" in remark.proof_detail
                )
                proofs["target intrinsics" if is_apart else remark.proof] += 1
                if args.verbose and remark.proof in ("undecided", "refuted"):
                    reason = remark.proof_detail.partition("\n")[0]
                    print(f"{path}: @{remark.function}: {remark.kind}: {remark.proof}: {reason}")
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
