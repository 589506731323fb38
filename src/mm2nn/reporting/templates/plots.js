// Draws the profiler's curves and its map. Texts enter the page as text nodes only.

const COLOURS = ["#1f6fb2", "#1a7f4b", "#c0392b", "#7d4fb5", "#8c5a3c", "#d45fa8", "#17a2b8", "#9a9a1e"];
const SHADES = ["#f2f7fc", "#deebf7", "#c6dbef", "#a8cee4", "#82badb", "#5ca4d0", "#3c8cc3", "#2171b5", "#0b559f", "#083c7d", "#08285a"];
const WINDOW = 0.95; // the chance of being in spec, from which settings count as meeting it
const BAD = ["#c0392b", "#8c5a3c", "#d45fa8", "#7d4fb5"], GOOD = ["#1f6fb2", "#1a7f4b", "#17a2b8", "#9a9a1e"];
let badLevels = []; // for each level, whether it is bad; those are never green
const colour = (place) => {
  if (!badLevels.includes(true)) return COLOURS[place % COLOURS.length];
  const alike = badLevels.slice(0, place).filter((bad) => bad === badLevels[place]).length;
  return (badLevels[place] ? BAD : GOOD)[alike % BAD.length];
};
const written = (value, digits = 4) => value.toLocaleString("en-US", {
  maximumSignificantDigits: digits,
  notation: value && (Math.abs(value) < 1e-4 || Math.abs(value) >= 1e9) ? "scientific" : "standard",
});
const percent = (share) => `${Math.round(100 * share)}%`;
const linear = ([from, to], [start, end]) => (value) => start + ((value - from) / (to - from)) * (end - start);
const spaced = ([from, to], count) => Array.from({ length: count }, (_, at) => from + ((to - from) * at) / (count - 1));

function filled(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}
const element = (tag, attributes = {}, ...children) => filled(document.createElement(tag), attributes, children);
const shape = (tag, attributes = {}, ...children) => filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
const caption = (x, y, anchor, text) => shape("text", { x, y, "text-anchor": anchor }, text);

function roundStep(span, count) {
  const power = 10 ** Math.floor(Math.log10(span / count));
  return power * [1, 2, 5, 10].find((factor) => factor * power * count >= span * 0.999);
}

function ticks([from, to], count) {
  const step = roundStep(to - from, count), first = Math.ceil(from / step - 1e-9);
  return Array.from({ length: Math.floor(to / step + 1e-9) - first + 1 }, (_, at) => (first + at) * step + 0);
}

// The least and greatest of the numbers; a little apart, if they are the same.
function extent(values) {
  const known = values.filter(Number.isFinite);
  if (!known.length) return [0, 1];
  const from = known.reduce((a, b) => Math.min(a, b)), to = known.reduce((a, b) => Math.max(a, b));
  const margin = to - from > 1e-9 * Math.abs(to) ? 0 : 0.01 * Math.abs(to) || 1;
  return [from - margin, to + margin];
}

// Stretches of neighbouring points that pass the test.
function runs(points, passes) {
  const found = [[]];
  for (const point of points) passes(point) ? found.at(-1).push(point) : found.push([]);
  return found.filter((run) => run.length);
}

class Frame {
  constructor(width, height, left, right, bottom) {
    this.svg = shape("svg", { viewBox: `0 0 ${width} ${height}`, role: "img" });
    [this.width, this.across, this.up] = [width, [left, width - right], [height - bottom, 8]];
  }

  // Calls back with the touched place, as shares of the two axes.
  onTouch(react) {
    const touch = (event) => {
      const box = this.svg.getBoundingClientRect(), zoom = this.width / box.width;
      const share = (axis, pixels) => Math.min(Math.max(linear(axis, [0, 1])(pixels * zoom), 0), 1);
      react(share(this.across, event.clientX - box.left), share(this.up, event.clientY - box.top));
    };
    this.svg.addEventListener("click", touch);
    this.svg.addEventListener("pointermove", (event) => event.buttons && event.pointerType === "mouse" && touch(event));
  }

  axes(x, xTicks, y, yTicks) {
    const [left, right] = this.across;
    return [
      ...yTicks.flatMap(([at, text]) => [shape("path", { class: "grid", d: `M${left} ${y(at)}H${right}` }), caption(left - 5, y(at) + 4, "end", text)]),
      ...xTicks.map(([at, text]) => caption(x(at), this.up[0] + 15, "middle", text)),
    ];
  }
}

const labelled = (span, count, write = (value) => written(value, 9)) => ticks(span, count).map((at) => [at, write(at)]);

// Each point has its place `at`, the `values` of the curves, perhaps `bounds`, whether it is `outside` the data, and its chance to be `inSpec`.
function drawCurve(frame, { points, span, levels, current, limits, heights, chances }) {
  const x = linear(span, frame.across), y = linear(heights, frame.up), [bottom, top] = frame.up;
  const half = (x(points.at(-1).at) - x(points[0].at)) / (points.length - 1) / 2 || (x(1) - x(0)) / 2;
  const line = (run, height) => run.map((point) => `${x(point.at)},${y(height(point))}`).join(" ");
  const dots = (point, r) => point.values.map((value, place) => shape("circle", { cx: x(point.at), cy: y(value), r, fill: colour(place) }));
  const known = (point) => point.values.every(Number.isFinite), room = Math.floor(28 / points.length);
  const shortened = (text) => (text.length > room ? `${text.slice(0, room - 1)}…` : text);
  const shaded = (name, passes) => runs(points, passes).map((run) => {
    const from = Math.max(x(run[0].at) - half, frame.across[0]), to = Math.min(x(run.at(-1).at) + half, frame.across[1]);
    return shape("rect", { class: name, x: from, y: top, width: to - from, height: bottom - top });
  });
  const parts = [...shaded("outside", (point) => point.outside), ...shaded("window", (point) => !point.outside && point.inSpec >= WINDOW)];
  parts.push(...limits.map((limit) => shape("path", { class: "limit", d: `M${frame.across[0]} ${y(limit)}H${frame.across[1]}` })));
  const xTicks = levels ? levels.map((level, at) => [at, shortened(level)]) : labelled(span, 5);
  parts.push(...frame.axes(x, xTicks, y, labelled(heights, 5, chances ? percent : undefined)));
  for (const run of runs(points, known)) {
    if (levels) {
      if (!chances) parts.push(...run.map((point) => shape("path", { class: "whisker", d: `M${x(point.at)} ${y(point.bounds[0])}V${y(point.bounds[1])}` })));
      parts.push(...run.flatMap((point) => dots(point, 3)));
      continue;
    }
    if (!chances) parts.push(shape("polygon", { class: "band", points: `${line(run, (p) => p.bounds[0])} ${line([...run].reverse(), (p) => p.bounds[1])}` }));
    parts.push(...run[0].values.map((_, place) => shape("polyline", { class: "curve", stroke: colour(place), points: line(run, (p) => p.values[place]) })));
  }
  parts.push(shape("path", { class: "cursor", d: `M${x(current.at)} ${top}V${bottom}` }), ...(known(current) ? dots(current, 4.5) : []));
  frame.svg.replaceChildren(...parts);
}

// Paints a square grid of `values`, listed row by row from the bottom, in bands; gives the key to the bands.
function paintMap(canvas, values, outside, inSpec, heights, write) {
  const side = Math.sqrt(values.length), step = roundStep(heights[1] - heights[0], SHADES.length - 1);
  const first = Math.floor(heights[0] / step), count = Math.max(Math.ceil(heights[1] / step - 1e-9) - first, 1);
  const shades = Array.from({ length: count }, (_, band) => SHADES[Math.round((band * (SHADES.length - 1)) / Math.max(count - 1, 1))]);
  const channels = shades.map((shade) => [1, 3, 5].map((at) => parseInt(shade.slice(at, at + 2), 16)));
  const { width, height } = canvas, image = new ImageData(width, height), hatch = [240, 150, 80], green = [60, 200, 110], blank = [255, 255, 255];
  for (let row = 0, at = 0; row < height; row++) {
    const up = (1 - (row + 0.5) / height) * (side - 1), v = up % 1;
    for (let column = 0; column < width; column++, at += 4) {
      const across = ((column + 0.5) / width) * (side - 1), u = across % 1, cell = Math.floor(up) * side + Math.floor(across);
      const between = (grid) => (1 - v) * ((1 - u) * grid[cell] + u * grid[cell + 1]) + v * ((1 - u) * grid[cell + side] + u * grid[cell + side + 1]);
      const band = Math.min(Math.max(Math.floor(between(values) / step) - first, 0), count - 1);
      const isOutside = between(outside) > 0.5, isDotted = row % 6 < 3 && column % 6 < 3 && !isOutside && between(inSpec) >= WINDOW;
      const shown = (row + column) % 10 < 2 && isOutside ? hatch : isDotted ? green : (channels[band] ?? blank);
      for (let channel = 0; channel < 3; channel++) image.data[at + channel] = shown[channel];
      image.data[at + 3] = 255;
    }
  }
  canvas.getContext("2d").putImageData(image, 0, 0);
  return shades.map((shade, band) => [shade, `${write((first + band) * step + 0)} – ${write((first + band + 1) * step + 0)}`]).reverse();
}
