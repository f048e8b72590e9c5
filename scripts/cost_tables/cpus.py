"""Asks LLVM for the names of CPUs and features, and clang for what each CPU has."""

import re
import subprocess

_KEPT = {
    "x86": "sse sse2 sse3 ssse3 sse4.1 sse4.2 avx avx2 fma fma4 f16c xop popcnt lzcnt bmi bmi2 gfni avxvnni avx512f"
    " avx512bw avx512cd avx512dq avx512vl avx512vbmi avx512vbmi2 avx512vnni avx512fp16",
    "aarch64": "neon fullfp16 dotprod i8mm bf16 sve sve2",
    "amdgpu": "16-bit-insts gfx9-insts gfx10-insts gfx12-insts",
    "nvptx": "",
}
_TRIPLES = {"x86": "i686-linux-gnu", "aarch64": "aarch64-linux-gnu", "amdgpu": "amdgcn-amd-amdhsa", "nvptx": "nvptx64"}
_LOOP = "void f(float *a) { for (int i = 0; i < 4096; i++) a[i] += 1; }"


def describe(architecture: str) -> dict[str, object]:
    command = ["llc-22", f"-mtriple={_TRIPLES[architecture]}", "-mcpu=help"]
    listing = subprocess.run(command, input="", capture_output=True, text=True).stderr
    cpus, features = (re.findall(r"^  (\S+) +- ", part, re.M) for part in listing.split("Available features")[:2])
    return {"features": " ".join(features), "cpus": {cpu: _features_of(architecture, cpu) for cpu in cpus}}


def _features_of(architecture: str, cpu: str) -> str:
    kept = _KEPT[architecture].split()
    if not kept:
        return ""
    command = ["clang-22", f"--target={_TRIPLES[architecture]}", "-O2", "-S", "-emit-llvm", "-xc", "-", "-o", "-"]
    command += [f"-march={cpu}"] if architecture == "x86" else [f"-mcpu={cpu}", "-nogpulib"]
    ir = subprocess.run(command, input=_LOOP, capture_output=True, text=True).stdout
    features = [name for name in kept if re.search(rf'\+{re.escape(name)}[,"]', ir)]
    if architecture == "amdgpu" and (number := re.match(r"gfx(\d+?)(?:\w\w$|-)", cpu)):
        least = {"16-bit-insts": 8, "gfx9-insts": 9, "gfx10-insts": 10, "gfx12-insts": 12}
        features = [name for name in kept if name in features or int(number[1]) >= least[name]]
    if "avx512f" in features and "<16 x float>" not in ir:  # a matter of tuning, which only the code shows
        features.append("prefer-256-bit")
    return " ".join(features)
