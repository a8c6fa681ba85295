"""Prints the tables of docs/benchmarks.md: python benchmarks/run.py [TOPIC …]"""

import subprocess
import sys
from pathlib import Path

TOPICS = [
    "teaching",
    "breadth",
    "covers",
    "certificates",
    "hard_instances",
    "implicit",
    "set_valued",
    "commands",
    "processes",
    "nctd",
    "trees",
    "measures",
    "design",
    "lessons",
    "noisy",
    "automata",
    "estimators",
    "hunts",
    "scale_out",
    "reading",
    "genotypes",
    "page",
    "stopping",
    "shapes",
]

if __name__ == "__main__":
    for topic in sys.argv[1:] or TOPICS:
        subprocess.run([sys.executable, Path(__file__).with_name(f"{topic}.py")], check=True)
