"""What a reader would see in a figure."""

import itertools
from unittest import mock

from matplotlib.backends.backend_agg import FigureCanvasAgg, RendererAgg
from matplotlib.path import Path
from matplotlib.transforms import Affine2D


def _drawn_lines(figure):
    """Each line of text as the renderer gets it, whether it is set as mathematics, and its outline."""
    lines = []

    def record(renderer, gc, x, y, text, font, angle, ismath=False, mtext=None):
        width, height, descent = renderer.get_text_width_height_descent(text, font, ismath)
        box = Affine2D().scale(width, height).translate(0, -descent).rotate_deg(angle)
        if text.strip():
            lines.append(
                (text, ismath, Path.unit_rectangle().transformed(box.translate(x, renderer.height - y)))
            )

    with mock.patch.object(RendererAgg, "draw_text", record):
        FigureCanvasAgg(figure).draw()
    return lines


def words(figure):
    return [text for text, is_math, _ in _drawn_lines(figure) if not is_math]


def layout_faults(figure):
    """The text that is cut off by the figure's edge, or that overlaps other text."""
    lines, edge = _drawn_lines(figure), figure.bbox.padded(1)
    clipped = [
        f"clipped: {text}" for text, _, box in lines if not all(edge.contains(*x) for x in box.vertices)
    ]
    pairs = itertools.combinations(lines, 2)
    return clipped + [f"overlap: {a[0]} and {b[0]}" for a, b in pairs if a[2].intersects_path(b[2])]


def curve(figure, label, panel=0):
    """The x and y of the line or the marks with this legend entry."""
    (line,) = (line for line in figure.axes[panel].lines if line.get_label() == label)
    return line.get_xydata().T
