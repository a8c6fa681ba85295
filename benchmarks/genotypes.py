"""A panel from a large VCF file, read, solved and saved under a time limit.

python benchmarks/genotypes.py [MARKER_COUNT…]
"""

import json
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from common import format_duration, print_heading, print_row, run_command

SAMPLE_COUNT = 1_000
MARKER_COUNTS = [10_000, 100_000]
TIME_LIMIT_SECONDS = 15
MAX_MEMORY_MB = 2048
FAILED_CALL_RATE = 0.02
_CALLS = np.array([b"\t0/0", b"\t0/1", b"\t1/1", b"\t./."])


def write_vcf(path: Path, marker_count: int) -> None:
    """Write independent biallelic markers in Hardy-Weinberg proportions."""
    rng = np.random.default_rng(0)
    with path.open("wb") as file:
        file.write(b"##fileformat=VCFv4.3\n#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\tFORMAT")
        file.write(b"".join(b"\ts%d" % sample for sample in range(SAMPLE_COUNT)) + b"\n")
        for marker in range(marker_count):
            frequency = rng.uniform(0.02, 0.5)
            shares = np.array([(1 - frequency) ** 2, 2 * frequency * (1 - frequency), frequency**2])
            calls = np.searchsorted(shares.cumsum() * (1 - FAILED_CALL_RATE), rng.random(SAMPLE_COUNT))
            fixed_fields = b"1\t%d\tm%d\tA\tG\t.\tPASS\t.\tGT" % (marker + 1, marker)
            file.write(fixed_fields + _CALLS[calls].tobytes() + b"\n")


def main() -> None:
    title = f"Panels from VCF files, with a limit of {TIME_LIMIT_SECONDS} s"
    print_heading(title, "Samples × markers", "File", "Panel", "Time", "Peak memory")
    for marker_count in list(map(int, sys.argv[1:])) or MARKER_COUNTS:
        with TemporaryDirectory() as directory:
            vcf_path = Path(directory, "calls.vcf")
            result_path = Path(directory, "panel.json")
            write_vcf(vcf_path, marker_count)
            seconds, peak_mb, _ = run_command(
                "panel", vcf_path, "--time-limit", TIME_LIMIT_SECONDS, "-o", result_path
            )
            answer = json.loads(result_path.read_bytes())["answer"]
            print_row(
                f"{SAMPLE_COUNT:,} × {marker_count:,}",
                f"{vcf_path.stat().st_size / 1e6:.0f} MB",
                f"{answer['lower']} to {answer['upper']}",
                format_duration(seconds),
                f"{peak_mb} MB",
            )
            run_command("verify", result_path, "--time-limit", 0)
        assert len(answer["witness"]["fingerprints"]) == SAMPLE_COUNT
        assert peak_mb <= MAX_MEMORY_MB


if __name__ == "__main__":
    main()
