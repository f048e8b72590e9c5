"""What the versions cost in bytes. The source is compiled once more for this, so only a report asks."""

import os

from llvmlite.binding import ObjectFileRef

from lanewise.drivers.clang.build import object_code
from lanewise.drivers.clang.jobs import Job
from lanewise.report.names import unescaped
from lanewise.report.records import CpuVersion, Report


def with_sizes(report: Report, output: str, job: Job) -> tuple[list[CpuVersion], int]:
    """The report's versions, and the size of all the source's code."""
    if not (code := report.versions and object_code(job, output, report.leaves_shuffles)):
        return report.versions, 0
    sections = ObjectFileRef.from_data(code).sections()
    sizes = {os.fsdecode(each.name()): each.size() for each in sections if each.is_text()}

    def size(symbol: str) -> int:
        return sum(count for name, count in sizes.items() if name.endswith(f".{unescaped(symbol)}"))

    return [each._replace(size=size(each.symbol)) for each in report.versions], sum(sizes.values())
