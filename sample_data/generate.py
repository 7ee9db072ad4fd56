"""Write the sample files again: python sample_data/generate.py [FOLDER]. All of the data is made up."""

import random
import sys
from pathlib import Path


def line(generator):
    hours = [generator.uniform(25, 70) for _ in range(100)]
    return [f"{x:.3f},{8 + 1.3 * x + generator.gauss(0, 9):.3f}" for x in hours]


def two_classes(generator):
    rows = ["length,width,species"]
    for index in range(60):
        name, length, width = ("alder", 4.4, 3.6) if index % 2 else ("birch", 6.2, 2.6)
        rows.append(f"{generator.gauss(length, 0.8):.2f},{generator.gauss(width, 0.6):.2f},{name}")
    return rows


def housing(generator):
    """The area comes twice, in square feet and in square metres, so X'X is singular."""
    rows = ["ft2,m2,rooms,district,price"]
    for _ in range(40):
        area, (district, premium) = generator.randrange(600, 3000, 10), generator.choice(DISTRICTS)
        rooms = max(1, round(area / 500 + generator.gauss(0, 0.8)))
        price = 40_000 + 130 * area + 6_000 * rooms + premium + generator.gauss(0, 15_000)
        rows.append(f"{area},{area * 0.09290304:.7f},{rooms},{district},{round(price, -2):.0f}")
    return rows


DISTRICTS = [("centre", 45_000), ("harbour", 20_000), ("north", 0)]
FILES = {"data.csv": (line, 1), "two_classes.csv": (two_classes, 4), "housing.csv": (housing, 3)}

if __name__ == "__main__":
    folder = Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).parent
    for name, (make, seed) in FILES.items():
        (folder / name).write_text("\n".join(make(random.Random(seed))) + "\n", newline="\n")
