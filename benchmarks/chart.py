"""Pass `compare.py`'s table through, and draw its speed-ups as an SVG file: `python benchmarks/chart.py OUT.svg`."""

import math
import re
import sys
from html import escape

ROW, LEFT, PER_DOUBLING = 24, 190, 100


def place(speed_up):
    return LEFT + PER_DOUBLING * math.log2(speed_up)


def drawn(rows):
    bottom = ROW * len(rows) + 36
    shapes = ['<rect width="100%" height="100%" fill="white"/>']
    shapes.append('<text x="10" y="20">Speed-up of a step over the faster TensorFlow</text>')
    for tick in (1, 2, 4, 8, 16):
        shapes.append(f'<path d="M{place(tick):.0f} 30V{bottom}" stroke="#ccc"/>')
        shapes.append(f'<text x="{place(tick):.0f}" y="{bottom + 16}" text-anchor="middle">{tick}x</text>')
    for number, (name, speed_up) in enumerate(sorted(rows, key=lambda row: -row[1])):
        y, end = 48 + ROW * number, place(speed_up)
        shapes.append(f'<text x="10" y="{y + 4}">{escape(name)}</text>')
        shapes.append(f'<path d="M{LEFT} {y}H{end:.0f}" stroke="#36c" stroke-width="14"/>')
        shapes.append(f'<text x="{max(end, LEFT) + 6:.0f}" y="{y + 4}">{speed_up:.2f}x</text>')
    start = f'<svg xmlns="http://www.w3.org/2000/svg" width="680" height="{bottom + 26}" style="font: 13px sans-serif">'
    return "\n".join([start, *shapes, "</svg>\n"])


found = []
for line in sys.stdin:
    print(line, end="", flush=True)
    if match := re.match(r"(\w+) .*\| ([\d.]+)x$", line):
        found.append((match[1], float(match[2])))
if not found:
    sys.exit("The table has no speed-ups.")
with open(sys.argv[1], "w") as file:
    file.write(drawn(found))
