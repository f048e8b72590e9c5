"""python -m scripts.cost_tables [NAME ...]: measure the named tables again, or all of them."""

import json
import sys
from pathlib import Path

from lanewise.cost.targets.families import FAMILIES

from . import cpus
from .tables import host_family, table

DATA = Path(__file__).parents[2] / "src/lanewise/cost/targets/data"
MACHINES = {family.name: family for family in FAMILIES}
CPU_LISTS = {f"cpus-{architecture}": architecture for architecture in ("x86", "aarch64", "amdgpu", "nvptx")}


for name in sys.argv[1:] or [*MACHINES, *CPU_LISTS]:
    if name not in MACHINES and name not in CPU_LISTS:
        sys.exit(f"no table is called {name}; the tables are {', '.join([*MACHINES, *CPU_LISTS])}")
    if name in MACHINES and MACHINES[name].clocked and host_family().name != name:
        print(f"{name} stays as it is: it is timed on its own CPU")
        continue
    contents = table(MACHINES[name]) if name in MACHINES else cpus.describe(CPU_LISTS[name])
    (DATA / f"{name}.json").write_text(json.dumps(contents, indent=0) + "\n")
    print(name)
