"""What a benchmark is: a command, what it is timed against, and its targets."""

from dataclasses import dataclass, field

AVX2_ONLY = {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": "+avx2,+fma,+bmi,+bmi2,+popcnt"}


@dataclass(frozen=True)
class Case:
    """Commands are templates. {out}, {threads} and the names in inputs.py are filled in."""

    name: str
    command: str
    against: str | None = None
    times_faster: float | None = None
    with_avx512: float | None = None  # in its place, where the CPU has AVX-512 VPOPCNTDQ
    times_slower: float | None = None
    seconds: float | None = None
    extra_seconds: float | None = None
    megabytes: float | None = None
    setup: tuple[str, ...] = ()
    check: str | None = None  # run last, untimed; the first line of its output is shown
    quote_peer: bool = False  # show the last line of its output
    prints: bool = False  # the command measures for itself: show its output, not its time
    environment: dict[str, str] = field(default_factory=dict)
    cold: bool = False  # start each run with no compiled code


def ships(arguments: str, out: str = "{out}") -> str:
    return f"ships {arguments} --out {out} --threads {{threads}}"


def plink(program: str, arguments: str) -> str:
    return f"{program} {arguments} --out {{out}}.peer --threads {{threads}}"
