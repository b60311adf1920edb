"""The picture in docs/performance.md."""

import math

LEFT, DECADE, ROW = 230, 90, 22


def length_text(microseconds: float) -> str:
    return f"{microseconds:.0f} µs" if microseconds < 1000 else f"{microseconds / 1000:.3g} ms"


def dots(groups: dict[str, dict[str, float]]) -> str:
    """Times in microseconds, one a row, on a logarithmic axis from 10 µs to 1 s."""
    def x_of(microseconds: float) -> str:
        return f"{LEFT + DECADE * (math.log10(microseconds) - 1):.1f}"

    height = ROW * (sum(len(rows) + 1 for rows in groups.values()) + 3)
    parts = ['<text x="10" y="20" font-weight="bold" font-size="15">How long one sample holds the target (median)</text>']
    for power, label in enumerate(("10 µs", "100 µs", "1 ms", "10 ms", "100 ms", "1 s"), 1):
        x = x_of(10 ** power)
        parts.append(f'<path d="M{x} 36V{height - 26}" stroke="#ddd"/><text x="{x}" y="{height - 10}" text-anchor="middle" fill="#555">{label}</text>')
    y = 28
    for title, rows in groups.items():
        parts.append(f'<text x="10" y="{(y := y + ROW)}" font-weight="bold">{title}</text>')
        for name, time in sorted(rows.items(), key=lambda row: row[1]):
            y += ROW
            colour = "#c2410c" if name.startswith("pmp") else "#475569"
            parts.append(f'<g fill="{colour}"><text x="22" y="{y}">{name}</text><circle cx="{x_of(time)}" cy="{y - 4}" r="5"/>'
                         f'<text x="{x_of(time)}" dx="10" y="{y}">{length_text(time)}</text></g>')
    return (f'<svg xmlns="http://www.w3.org/2000/svg" width="760" height="{height}" font-family="sans-serif" font-size="13">\n'
            '<rect width="100%" height="100%" fill="#fff"/>\n' + "\n".join(parts) + "\n</svg>\n")
