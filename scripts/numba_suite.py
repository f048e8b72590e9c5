"""Run the tests that ship inside Numba with our compiler in place of its own, and compare the outcomes."""

import argparse
import os
import subprocess
import sys
import time
import unittest
from collections.abc import Iterator
from types import SimpleNamespace

import lanewise

MODULES = """
    array_attr array_constants array_exprs array_iterators array_manipulation array_methods array_reductions
    array_return boundscheck dyn_array exceptions fancy_indexing flow_control indexing looplifting parfors range
    try_except usecases
""".split()  # noqa: SIM905


def cases(suite: unittest.TestSuite) -> Iterator[unittest.TestCase]:
    for each in suite:
        yield from cases(each) if isinstance(each, unittest.TestSuite) else [each]


class TimedResult(unittest.TestResult):
    def startTest(self, test: unittest.TestCase) -> None:
        super().startTest(test)
        self.started, self.problems = time.monotonic(), len(self.errors + self.failures)

    def stopTest(self, test: unittest.TestCase) -> None:
        super().stopTest(test)
        failed = " FAILED" * (len(self.errors + self.failures) > self.problems)
        print(f"{time.monotonic() - self.started:7.1f} s  {test.id()}{failed}", flush=True)


def follow_into_subprocesses() -> None:
    """Some tests run themselves anew with `python -m numba.runtests NAME`, which would give them Numba's compiler."""
    from numba.tests import support

    def run(command, timeout=None, **options):
        if "numba.runtests" in command:
            command = [*command[:-3], __file__, "--one", command[-1]]
        return subprocess.run(command, **options)

    support.subprocess = SimpleNamespace(**vars(subprocess) | {"run": run})


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("modules", nargs="*", default=MODULES, help="names in numba.tests, without test_")
    parser.add_argument("--every", type=int, default=1, metavar="N", help="run only each Nth test")
    parser.add_argument("-v", "--verbose", action="store_true", help="list each test with its time")
    parser.add_argument("--one", help=argparse.SUPPRESS)
    options = parser.parse_args()
    os.environ["LANEWISE_STRICT"] = "1"
    os.environ.setdefault("SUBPROC_TEST", "1")  # or the prange tests would be skipped
    lanewise.install()
    if options.one:
        return not unittest.main(None, argv=["", options.one], exit=False).result.wasSuccessful()
    follow_into_subprocesses()
    ran, differing = 0, []
    for module in options.modules:
        found = cases(unittest.defaultTestLoader.loadTestsFromName(f"numba.tests.test_{module}"))
        chosen = [each for each in found if "TestParforsRunner" not in each.id()][:: options.every]
        result = unittest.TestSuite(chosen).run(TimedResult() if options.verbose else unittest.TestResult())
        failed = {getattr(case, "test_case", case).id(): why for case, why in result.errors + result.failures}
        ran += result.testsRun - len(result.skipped)
        print(f"{module}: {result.testsRun} tests, {len(result.skipped)} skipped, {len(failed)} failed", flush=True)
        for name, why in failed.items():
            if subprocess.run([sys.executable, "-m", "unittest", name], capture_output=True).returncode == 0:
                differing.append(name)
                print(f"{name} passes with Numba's own compiler:\n{why[-1500:]}", flush=True)
    print(f"{ran} tests ran; {len(differing)} fail only with lanewise")
    return bool(differing)


if __name__ == "__main__":
    sys.exit(main())
