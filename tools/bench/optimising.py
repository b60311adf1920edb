"""The whole loop of sample-guided optimisation: build, record, write a profile, build again, and time it."""

import resource
import statistics
import subprocess
import tempfile
from pathlib import Path

from harness.processes import PROJECT, pmp

PROGRAMS = {"machine": 3000, "scanner": 1000}
RUNS = 9
RECORDINGS = 3


def flags_of_auto_profile(profile: Path) -> list[str]:
    """The optimisations that -fauto-profile turns on by itself, as this GCC lists them."""

    def enabled(*flags: str) -> set[str]:
        command = ["gcc", "-O2", *flags, "-Q", "--help=optimizers"]
        rows = (line.split() for line in subprocess.check_output(command, text=True).splitlines())
        return {row[0] if row[-1] == "[enabled]" else row[0].split("=")[0] + "=" + row[-1] for row in rows
                if len(row) > 1 and (row[-1] == "[enabled]" or row[0].startswith("-fvect-cost-model"))}

    # One is internal, and follows from -funroll-loops.
    return sorted(enabled(f"-fauto-profile={profile}") - enabled() - {"-funroll-completely-grow-size"})


def seconds_of(binary: Path, rounds: int, outputs: set[bytes]) -> float:
    before = resource.getrusage(resource.RUSAGE_CHILDREN).ru_utime
    outputs.add(subprocess.check_output([binary, str(rounds)]))
    return resource.getrusage(resource.RUSAGE_CHILDREN).ru_utime - before


def builds_of(compiler: str, program: str, folder: Path) -> dict[str, list[Path]]:
    base = [compiler, "-O2", "-g", *(["-fdebug-info-for-profiling"] if compiler == "clang" else [])]
    rounds = PROGRAMS[program]

    def build(name: str, *flags: str) -> Path:
        # GCC names its counts after the output, so every build has the same.
        subprocess.run([*base, *flags, str(PROJECT / f"targets/{program}.c"), "-o", "out"], check=True, cwd=folder)
        return (folder / "out").rename(folder / name)

    builds: dict[str, list[Path]] = {"plain": [build("plain")], "sampled": []}
    for index in range(RECORDINGS):
        profile = folder / f"{index}.{'prof' if compiler == 'clang' else 'afdo'}"
        pmp("run", "-r", "5khz", "-n", 10000, "-o", profile, "--", builds["plain"][0], 1000 * rounds)
        use = "-fprofile-sample-use" if compiler == "clang" else "-fauto-profile"
        builds["sampled"].append(build(f"sampled-{index}", f"{use}={profile}"))
    if compiler == "gcc":
        builds["control"] = [build("control", "-Wno-missing-profile", *flags_of_auto_profile(folder / "0.afdo"))]
    subprocess.run([build("counting", "-fprofile-generate"), str(rounds)], check=True, stdout=subprocess.DEVNULL, cwd=folder)
    if compiler == "clang":
        subprocess.run(["llvm-profdata", "merge", "-o", "default.profdata", *folder.glob("*.profraw")], check=True, cwd=folder)
    builds["instrumented"] = [build("instrumented", "-fprofile-use", "-Werror")]
    return builds


def compare(compiler: str, program: str, folder: Path) -> None:
    builds = builds_of(compiler, program, folder)
    times: dict[Path, list[float]] = {binary: [] for binaries in builds.values() for binary in binaries}
    outputs: set[bytes] = set()
    for _ in range(RUNS):
        for binary, seconds in times.items():
            seconds.append(seconds_of(binary, PROGRAMS[program], outputs))
    if len(outputs) != 1:
        raise AssertionError(f"the builds of {program} disagree: {outputs}")
    plain = statistics.median(times[builds["plain"][0]])
    ratios = {name: sorted(statistics.median(times[binary]) / plain for binary in binaries) for name, binaries in builds.items()}
    gain = 1 - ratios["instrumented"][0]
    share = f"{(1 - statistics.median(ratios['sampled'])) / gain:.0%}" if gain > 0.02 else "no gain to share"
    cells = "  ".join(f"{name} {'/'.join(f'{each:.2f}' for each in values)}" for name, values in ratios.items())
    print(f"{compiler:6}{program:9}{plain:.2f} s  {cells}  of the instrumented gain: {share}", flush=True)


def loop() -> None:
    print(f"CPU time against the plain build; medians of {RUNS} alternating runs; {RECORDINGS} recordings of 10,000 samples")
    for compiler in ("gcc", "clang"):
        for program in PROGRAMS:
            with tempfile.TemporaryDirectory() as folder:
                compare(compiler, program, Path(folder))
