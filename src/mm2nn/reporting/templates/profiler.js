// The profiler: holds the settings, asks the evaluator, and keeps the plots in step.

const CURVE_POINTS = 41, MAP_POINTS = 33, LEVELS_DRAWN = 8, SLICE_MS = 12;
const BEYOND = 0.1; // of its training range: how far a slider reaches past each end

const swatch = (shade, text) => element("span", {}, element("i", { style: `background: ${shade}` }), text);
const titled = ({ label, unit }) => (unit ? `${label} [${unit}]` : label);

// What a typed number may mean. "2,5" is 2.5, but "2,500" is also how this page writes 2500.
function readings(typed) {
  const text = typed.replace(/[\s']/g, "").replace("−", "-");
  const grouped = /^[-+]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?$/.test(text) ? text.replaceAll(",", "") : "";
  const decimal = (/^[-+]?\d{1,3}(\.\d{3})+,\d*$/.test(text) ? text.replaceAll(".", "") : text).replace(",", ".");
  return [grouped, decimal].filter(Boolean).map(Number).filter(Number.isFinite);
}

// One input: its controls and its curve.
class Card {
  constructor(input, change) {
    this.input = input;
    this.frame = new Frame(270, 170, 52, 14, 22);
    this.frame.svg.setAttribute("aria-label", `The prediction against ${input.label}`);
    if (input.levels) {
      this.box = element("select", { autocomplete: "off" }, ...input.levels.map((level) => element("option", {}, level)));
      this.box.addEventListener("input", () => change(input.levels[this.box.selectedIndex]));
      this.frame.onTouch((share) => change(this.levels[Math.min(Math.floor(share * this.levels.length), this.levels.length - 1)]));
    } else {
      this.box = element("input", { role: "spinbutton", inputmode: input.low < 0 ? "text" : "decimal", autocomplete: "off" }); // type=number drops a comma
      this.slider = element("input", { type: "range", "aria-label": input.label, autocomplete: "off" });
      this.box.addEventListener("input", () => {
        const beyond = (value) => Math.max(input.low - value, value - input.high, 0);
        const [value] = readings(this.box.value).sort((one, other) => beyond(one) - beyond(other));
        this.box.ariaInvalid = value === undefined;
        if (value !== undefined) change(value, this.box);
      });
      this.box.addEventListener("keydown", (event) => {
        const steps = { ArrowUp: 1, ArrowDown: -1 }[event.key];
        if (steps) event.preventDefault(), change(this.snapped(this.value + steps * this.step));
      });
      this.box.addEventListener("blur", () => this.show(this.value));
      this.slider.addEventListener("input", () => change(this.slider.valueAsNumber));
      this.frame.onTouch((share) => change(this.valueAt(share)));
    }
    const breakable = titled(input).split(/(?<=_)/).flatMap((part) => [part, element("wbr")]);
    const heading = element("label", {}, element("span", {}, ...breakable), this.box);
    this.node = element("div", { class: "card" }, heading, this.frame.svg, this.slider ?? "");
  }

  show(value, typedIn) {
    const { levels, low, high, whole } = this.input;
    this.value = value;
    if (levels) {
      this.box.selectedIndex = levels.indexOf(value);
      this.levels = levels.slice(0, LEVELS_DRAWN);
      if (!this.levels.includes(value)) this.levels[LEVELS_DRAWN - 1] = value;
      this.span = [-0.5, this.levels.length - 0.5];
      return;
    }
    const range = high - low || Math.abs(high) || 1, beyond = whole && high > low ? Math.floor(BEYOND * range) : BEYOND * range;
    const from = Math.max(low - beyond, low >= 0 ? 0 : -Infinity);
    this.step = Math.max(10 ** Math.floor(Math.log10(range / 100)), whole ? 1 : 0);
    this.span = [this.snapped(Math.min(from, value), Math.floor), this.snapped(Math.max(high + beyond, value), Math.ceil)];
    Object.assign(this.slider, { min: this.span[0], max: this.span[1], step: this.step, value });
    if (typedIn !== this.box) Object.assign(this.box, { value, ariaInvalid: false });
    this.box.ariaValueNow = value;
    this.node.classList.toggle("left", this.isBeyond(value));
  }

  snapped(value, round = Math.round) {
    return Number((round(Number((value / this.step).toPrecision(14))) * this.step).toPrecision(14));
  }

  valueAt(share) {
    return this.snapped(linear([0, 1], this.span)(share));
  }

  isBeyond(value) {
    return !this.input.levels && (value < this.input.low || value > this.input.high);
  }

  // The values at which its curve is worked out.
  stops() {
    const count = this.span[1] - this.span[0] + 1;
    return this.levels ?? spaced(this.span, this.input.whole ? Math.min(count, CURVE_POINTS) : CURVE_POINTS);
  }
}

class Profiler {
  constructor(root, profile) {
    this.find = (name) => root.querySelector(`.${name}`);
    this.root = root;
    this.metric = profile.metric;
    this.chances = this.metric.levels.length > 0;
    badLevels = profile.bad ?? [];
    this.predict = evaluator(profile.program);
    this.cards = profile.inputs.map((input, place) => new Card(input, (value, typedIn) => this.set([[place, value]], typedIn)));
    this.find("cards").append(...this.cards.map((card) => card.node));
    this.find("reset").addEventListener("click", () => this.reset());
    this.why = profile.why?.rows.length ? profile.why : null;
    this.find("why").hidden = !this.why;
    this.find("explained")?.addEventListener("input", () => this.redraw());
    this.offerMap();
    this.reset();
  }

  reset() {
    this.heights = [];
    this.set(this.cards.map((card, place) => [place, card.input.start]));
  }

  set(changes, typedIn) {
    for (const [place, value] of changes) this.cards[place].show(value, typedIn);
    if (typedIn) this.heights = []; // a slip of the finger must not flatten the curves for good
    this.announce(this.cards.map((card) => card.value));
    this.redraw();
  }

  outcome(settings) {
    const outputs = this.predict(settings), status = outputs.at(-1);
    const beyond = this.cards.filter((card, place) => card.isBeyond(settings[place]));
    return {
      predicted: outputs[0],
      values: this.chances ? outputs.slice(1, 1 + this.metric.levels.length) : [outputs[0]],
      bounds: this.chances ? [] : outputs.slice(1, 3),
      inSpec: this.metric.spec ? outputs[3] : NaN,
      upstream: outputs.slice(-1 - this.metric.upstream.length, -1),
      outside: status !== "ok" || beyond.length > 0,
      status,
      beyond,
    };
  }

  announce(settings) {
    const { predicted, values, bounds, inSpec, upstream, outside, status, beyond } = this.outcome(settings);
    const { unit, levels } = this.metric, none = isGap(predicted), { held } = this.find("spread").dataset;
    // Enough digits to tell the ends of the interval apart.
    const digits = Math.min(Math.max(Math.ceil(Math.log10(Math.abs(predicted) / (bounds[1] - bounds[0]))) + 2 || 0, 4), 10);
    const amount = (value, unit, digits) => (typeof value === "string" ? value : `${written(value, digits)} ${unit}`.trim());
    const spread = this.chances
      ? levels.map((level, place) => swatch(colour(place), `chance of ${level}: ${percent(values[place])}`))
      : [`${held ? "Interval" : "90% interval"}: ${written(bounds[0], digits)} to ${amount(bounds[1], unit, digits)}`];
    if (held) spread.push(element("b", { class: "narrow" }, `Too narrow: in testing it held only ${held}, not 90%.`));
    if (this.metric.spec) spread.push(element("b", {}, `${(Math.floor(1000 * inSpec) / 10).toFixed(1)}% in spec`));
    const stages = this.metric.upstream.map((stage, place) => `${stage.name} ${amount(upstream[place], stage.unit)}`);
    const ranges = beyond.map(({ input }) => `${input.label} was only seen from ${written(input.low, 6)} to ${amount(input.high, input.unit, 6)}.`);
    const reason = ranges.join(" ") || status;
    this.find("predicted").value = none ? "no prediction" : amount(predicted, unit, digits);
    this.find("spread").replaceChildren(...(none ? [] : spread));
    this.find("stages").textContent = stages.length && !none ? `On the way: ${stages.join(", ")}` : "";
    this.find("place").replaceChildren(element("b", {}, outside ? "Outside the data. " : "Within the data. "), outside ? reason : "Training saw settings like these.");
    this.find("reading").classList.toggle("left", outside);
  }

  // Plots are worked out in slices, between which the page answers the user.
  async redraw() {
    this.stale = true;
    if (this.root.ariaBusy === "true") return;
    this.root.ariaBusy = "true";
    try {
      while (this.stale) {
        this.stale = false;
        const settings = this.cards.map((card) => card.value);
        await this.pause();
        await this.drawCurves(settings);
        if (this.why && !this.stale) await this.drawEffects(settings);
        if (this.axes && !this.stale) await this.drawMap(settings);
      }
    } finally {
      this.root.ariaBusy = "false";
    }
  }

  async pause() {
    await new Promise((resume) => setTimeout(resume));
    this.due = performance.now() + SLICE_MS;
  }

  async drawCurves(settings) {
    const here = this.outcome(settings), curves = [];
    const plans = this.cards.map((card) => ({ span: card.span, levels: card.levels, stops: card.stops() }));
    for (const [place, { span, levels, stops }] of plans.entries()) {
      const at = (value) => (levels ? levels.indexOf(value) : value), points = [];
      for (const value of stops) {
        points.push({ ...this.outcome(settings.with(place, value)), at: at(value) });
        if (performance.now() > this.due) await this.pause();
      }
      curves.push({ points, span, levels, current: { ...here, at: at(settings[place]) } });
    }
    // All curves share one scale, which only grows, so that they hold still under a moving slider.
    const reached = curves.flatMap(({ points }) => points.flatMap((point) => point.bounds));
    const limits = (this.metric.spec ?? []).filter(Number.isFinite);
    this.heights = this.chances ? [0, 1] : extent([...this.heights, ...here.bounds, ...reached, ...limits]);
    curves.forEach((curve, place) => drawCurve(this.cards[place].frame, { ...curve, limits, heights: this.heights, chances: this.chances }));
  }

  async drawEffects(settings) {
    const { predicted, values } = this.outcome(settings), { levels, unit } = this.metric;
    const level = Math.max(levels.indexOf(this.find("explained")?.selectedIndex ? levels[this.find("explained").selectedIndex - 1] : predicted), 0);
    this.find("effects").style.visibility = isGap(predicted) ? "hidden" : ""; // it keeps its room, or the sliders would move
    this.find("why").style.top = `${this.find("reading").offsetHeight + 8}px`;
    if (isGap(predicted)) return;
    const search = shapley((row) => this.predict(row)[this.chances ? 1 + level : 0], this.why, level, settings);
    let step;
    while (!(step = search.next()).done) {
      if (performance.now() > this.due) await this.pause();
      if (this.stale) return;
    }
    const [scale, suffix] = this.chances ? [100, "%"] : [1, unit], title = this.chances ? `Chance of ${levels[level]}` : "Prediction";
    const effects = step.value.effects.map(([place, effect]) => [this.why.names[place], settings[place], scale * effect]);
    const least = (scale * (this.heights[1] - this.heights[0])) / 4;
    this.find("effects").replaceChildren(...effectRows(scale * step.value.base, effects, title, scale * values[level], suffix, least));
  }

  offerMap() {
    const numbers = [...this.cards.keys()].filter((place) => this.cards[place].slider);
    if (numbers.length < 2) return this.find("pair").remove();
    this.axes = [this.find("across"), this.find("up")];
    this.axes.forEach((choice, axis) => {
      choice.append(...numbers.map((place) => element("option", { value: place }, this.cards[place].input.label)));
      choice.selectedIndex = axis;
      choice.addEventListener("input", () => {
        const other = this.axes[1 - axis];
        if (other.value === choice.value) other.selectedIndex = choice.selectedIndex ? 0 : 1;
        this.redraw();
      });
    });
    this.find("level")?.addEventListener("input", () => this.redraw());
    this.map = new Frame(560, 400, 80, 20, 44);
    this.map.svg.setAttribute("aria-label", "The prediction over two inputs");
    this.map.onTouch((...shares) => this.set(this.axes.map(({ value }, axis) => [+value, this.cards[value].valueAt(shares[axis])])));
    this.find("map").append(this.map.svg);
  }

  async drawMap(settings) {
    const [across, up] = this.axes.map((choice) => +choice.value), level = this.find("level")?.selectedIndex ?? 0;
    const [wide, tall] = [this.cards[across].span, this.cards[up].span], values = [], outside = [], inSpec = [];
    for (const second of spaced(tall, MAP_POINTS)) {
      for (const first of spaced(wide, MAP_POINTS)) {
        const found = this.outcome(settings.with(across, first).with(up, second));
        values.push(found.values[level]);
        outside.push(+found.outside);
        inSpec.push(found.inSpec);
        if (performance.now() > this.due) await this.pause();
        if (this.stale) return;
      }
    }
    const write = this.chances ? percent : (value) => written(value, 9);
    const key = paintMap(this.root.querySelector("canvas"), values, outside, inSpec, this.chances ? [0, 1] : extent(values), write);
    this.find("key").replaceChildren(...key.map((band) => swatch(...band)));
    const x = linear(wide, this.map.across), y = linear(tall, this.map.up);
    this.map.svg.replaceChildren(
      ...this.map.axes(x, labelled(wide, 8), y, labelled(tall, 8)),
      caption(310, 394, "middle", titled(this.cards[across].input)),
      shape("g", { transform: "rotate(-90)" }, caption(-182, 14, "middle", titled(this.cards[up].input))),
      shape("circle", { class: "here", cx: x(settings[across]), cy: y(settings[up]), r: 7 }),
    );
  }
}

const profiler = new Profiler(document.getElementById("profiler"), JSON.parse(document.getElementById("profile").textContent));
