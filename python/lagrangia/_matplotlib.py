"""Draws a plot on matplotlib's axes. The engine has prepared its data, its limits and its colour scales."""

import json
from typing import Any

import numpy as np
from matplotlib import colors, rcParams
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.figure import FigureBase
from matplotlib.lines import Line2D
from numpy.typing import NDArray

from . import _native
from ._errors import InputError
from ._mathtext import text

Json = dict[str, Any]

_MARKERS = {"circle": "o", "square": "s", "triangle": "^", "diamond": "D", "inverted_triangle": "v"}
# More lines than this take the engine's colours if the style has too few, and their legend stands outside.
_FEW = 6
_EXTENSIONS = {(False, False): "neither", (True, False): "min", (False, True): "max", (True, True): "both"}


def _unpacked(packed: NDArray[np.float64]) -> NDArray[np.uint8]:
    """Red, green and blue along a last axis."""
    return (packed.astype(np.uint32)[..., None] >> np.array([16, 8, 0], np.uint32)).astype(np.uint8)


def _look(style: Any, color: str) -> Json:
    if isinstance(style, str):
        return {"color": color, "linestyle": "--" if style == "dashed" else "-", "marker": ""}
    ((fill, shape),) = style.items()
    face = color if fill == "filled" else "white"
    return {"color": color, "linestyle": "", "marker": _MARKERS[shape], "markerfacecolor": face}


def _set_ticks(axis: Any, described: Json) -> None:
    if described["ticks"]:
        places, labels = zip(*described["ticks"], strict=True)
        axis.set_ticks(places, labels=[text(label) for label in labels])


class _Painter:
    """Draws one panel."""

    def __init__(self, ax: Any, panel: Json, numbers: NDArray[np.float64]) -> None:
        self.ax, self.panel, self.numbers = ax, panel, numbers
        self.scale: ScalarMappable | None = None
        if bar := panel["bar"]:
            norm = colors.LogNorm if bar["axis"]["is_log"] else colors.Normalize
            colormap = colors.ListedColormap(_unpacked(self.array(bar["colors"])) / 255)
            self.scale = ScalarMappable(norm(*bar["axis"]["limits"]), colormap)

    def array(self, place: list[int], width: int | None = None) -> NDArray[np.float64]:
        first, length = place
        values = self.numbers[first : first + length]
        return values if width is None else values.reshape(-1, width)

    def paint(self) -> None:
        ax, panel = self.ax, self.panel
        if (panel["space"] is not None) != (ax.name == "3d"):
            wanted = 'projection="3d"' if panel["space"] else "two dimensions"
            raise InputError(f"`ax`: this plot needs axes with {wanted}")
        earlier = [ax.get_xlim(), ax.get_ylim()] if ax.has_data() else None
        if panel["cells"]:
            self.add_cells(panel["cells"])
        self.add_dots(panel["dots"])
        self.add_lines()
        for layer in panel["layers"]:
            ax.plot(*self.array(layer["points"], 2).T, **_look(layer["style"], layer["color"]))
        if panel["space"]:
            self.set_space(panel["space"])
        else:
            self.set_axes(earlier)
        if panel["letter"]:
            ax.set_title(f"{text(panel['letter'])} {text(panel['title'])}".rstrip(), loc="left")
        elif panel["title"]:
            ax.set_title(text(panel["title"]))
        self.add_legend()
        if panel["notes"]:
            notes = "\n".join(map(text, panel["notes"]))
            under = ax.transAxes if panel["space"] else ax.xaxis.label
            place = {"xycoords": under, "xytext": (0, -3), "textcoords": "offset points"}
            ax.annotate(notes, (0.5, 0), ha="center", va="top", fontsize="x-small", gid="notes", **place)

    def add_image(self, image: NDArray[Any], edges: list[list[float]], **keys: Any) -> Any:
        """Its first row is at the top."""
        axes = self.panel["axes"]
        if not any(axis["is_log"] for axis in axes):
            extent = (*edges[0], *edges[1])
            return self.ax.imshow(image, extent=extent, origin="upper", aspect="auto", **keys)
        x, y = (
            (np.geomspace if axis["is_log"] else np.linspace)(ends[0], ends[1], count + 1)
            for axis, ends, count in zip(axes, edges, image.shape[1::-1], strict=True)
        )
        return self.ax.pcolormesh(x, y, image[::-1], rasterized=True, **keys)

    def add_cells(self, cells: Json) -> None:
        """Values go through a colour map that the caller can change. The other cells lie under them."""
        assert self.scale is not None
        columns, _ = cells["shape"]
        values = self.array(cells["values"], columns)
        is_marked = np.isnan(values)
        if is_marked.any() and self.panel["is_map"]:
            marks = np.dstack([_unpacked(self.array(cells["colors"], columns)), 255 * is_marked])
            self.add_image(marks.astype(np.uint8), cells["edges"])
        if not is_marked.all():
            scale = {"norm": self.scale.norm, "cmap": self.scale.cmap}
            self.scale = self.add_image(np.ma.array(values, mask=is_marked), cells["edges"], **scale)

    def add_dots(self, dots: Json) -> None:
        points, shades = self.array(dots["points"], 2), self.array(dots["shades"])
        if len(points) == 0:
            return
        size = np.clip(40 / np.sqrt(len(points)), 0.6, 3) ** 2
        keys: Json = {"s": size, "linewidths": 0, "rasterized": self.panel["is_dense"]}
        if dots["color"]:
            self.ax.scatter(*points.T, color=dots["color"], **keys)
        elif dots["are_values"] and self.scale is not None:
            self.scale = self.ax.scatter(
                *points.T, c=shades, norm=self.scale.norm, cmap=self.scale.cmap, **keys
            )
        elif shades.any():
            cycle = colors.to_rgba_array(rcParams["axes.prop_cycle"].by_key().get("color", ["black"]))
            self.ax.scatter(*points.T, c=cycle[shades.astype(np.int64) % len(cycle)], **keys)
        else:
            self.ax.scatter(*points.T, **keys)

    def add_lines(self) -> None:
        panel = self.panel
        drawn = []
        for line in panel["lines"]:
            points = self.array(line["points"], 3 if panel["space"] else 2)
            is_there = np.pad(np.isfinite(points).all(axis=1), 1)
            is_lone = is_there[1:-1] & ~is_there[:-2] & ~is_there[2:]
            has_too_few = len(panel["lines"]) > max(len(rcParams["axes.prop_cycle"]), _FEW)
            color = line["color"] if panel["has_own_colors"] or has_too_few else None
            keys: Json = {"color": color, "rasterized": panel["is_dense"]}
            if is_lone.any():
                keys |= {"marker": ".", "markevery": is_lone.tolist()}
            label = text(line["label"]) if panel["names_lines"] else None
            drawn += self.ax.plot(*points.T, label=label or None, **keys)
        for fill in panel["fills"]:
            is_tint = fill["line"] is not None
            look: Json = {"color": drawn[fill["line"]].get_color(), "alpha": 0.25} if is_tint else {}
            look = look or ({"color": fill["color"]} if fill["label"] else {})
            for number, polygon in enumerate(fill["polygons"]):
                corners = self.array(polygon, 2)
                label = text(fill["label"]) if panel["names_lines"] and number == 0 else None
                self.ax.fill(*corners[np.isfinite(corners).all(axis=1)].T, linewidth=0, label=label, **look)

    def set_axes(self, earlier: list[tuple[float, float]] | None) -> None:
        """`earlier` are the limits of what the axes held already, which must stay in view."""
        for side, (name, described) in enumerate(zip("xy", self.panel["axes"], strict=True)):
            limits = described["limits"]
            if earlier and not self.panel["is_map"] and None not in limits:
                limits = [min(*limits, *earlier[side]), max(*limits, *earlier[side])]
            settings = {f"{name}label": text(described["label"])}
            if described["is_log"]:
                settings[f"{name}scale"] = "log"
            self.ax.set(**settings)
            _set_ticks(getattr(self.ax, f"{name}axis"), described)
            if limits[0] != limits[1]:
                self.ax.set(**{f"{name}lim": limits})
        if self.panel["is_equal"]:
            self.ax.set_aspect("equal")

    def set_space(self, space: Json) -> None:
        x, y, z = map(text, space["labels"])
        self.ax.set(xlabel=x, ylabel=y, zlabel=z)
        for name, (low, high) in zip("xyz", space["limits"], strict=True):
            if low < high:
                self.ax.set(**{f"{name}lim": (low, high)})
        self.ax.view_init(elev=space["elevation"], azim=space["azimuth"])
        if space["is_equal"]:
            self.ax.set_aspect("equal")

    def add_legend(self) -> None:
        """Each key is an artist with no data, so that the caller's own `legend()` has it too."""
        _, known = self.ax.get_legend_handles_labels()
        for key in self.panel["keys"]:
            label = text(key["label"])
            if label in known:
                continue
            elif key["style"] == "swatch":
                self.ax.fill([], [], facecolor=key["color"], edgecolor="black", linewidth=0.5, label=label)
            else:
                self.ax.add_line(Line2D([], [], label=label, **_look(key["style"], key["color"])))
        if self.panel["keys"] or self.panel["names_lines"]:
            is_long = len(self.ax.get_legend_handles_labels()[1]) > _FEW
            outside: Json = {"loc": "upper left", "bbox_to_anchor": (1, 1)} if is_long else {}
            self.ax.legend(fontsize="x-small" if is_long else "small", **outside)

    def add_bar(self, beside: list[Any]) -> None:
        bar = self.panel["bar"]
        extend = _EXTENSIONS[tuple(bar["beyond"])]
        label = text(bar["axis"]["label"])
        drawn = self.ax.figure.colorbar(self.scale, ax=beside, label=label, extend=extend)
        _set_ticks(drawn, bar["axis"])


def _axes(target: Any, described: Json) -> list[Any]:
    panels, columns = described["panels"], described["columns"]
    if isinstance(target, FigureBase):
        grid = target.add_gridspec(-(-len(panels) // columns), columns)
        projections = ["3d" if panel["space"] else None for panel in panels]
        return [target.add_subplot(grid[k], projection=name) for k, name in enumerate(projections)]
    axes = list(np.array(target, dtype=object).flat)
    if not all(isinstance(ax, Axes) for ax in axes):
        raise InputError("`ax`: expected matplotlib's axes, an array of them, or a figure")
    if len(axes) != len(panels):
        raise InputError(f"`ax`: this plot has {len(panels)} panels, so it needs as many axes, or a figure")
    return axes


def draw(solution: _native.Solution, name: str, target: Any) -> None:
    description, buffer = solution.plot_data(name)
    described = json.loads(description)
    numbers = np.frombuffer(buffer, np.float64)
    axes = _axes(target, described)
    painters = [_Painter(ax, panel, numbers) for ax, panel in zip(axes, described["panels"], strict=True)]
    for painter in painters:
        painter.paint()
        if painter.panel["shows_bar"] and not described["has_common_bar"]:
            painter.add_bar([painter.ax])
    if described["has_common_bar"]:
        painters[-1].add_bar(axes)
    if described["title"]:
        axes[0].figure.suptitle(text(described["title"]))
