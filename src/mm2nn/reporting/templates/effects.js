// Each input's share of one prediction, worked out as scoring/shapley.py does, and drawn as a waterfall.

const MOST_BARS = 10;

// Pauses after each background row. Gives the base, and pairs of an input's place and its effect.
function* shapley(predict, { offsets, rows, orders }, output, settings) {
  const end = predict(settings), effects = new Map(Object.entries(offsets).map(([place, own]) => [+place, -own[output]]));
  let base = Object.values(offsets).reduce((sum, own) => sum + own[output], 0);
  for (const [at, row] of rows.entries()) {
    const start = predict(row), known = new Map();
    base += start / rows.length;
    for (const order of orders[at]) {
      const mixed = [...row], changed = row.map(() => 0);
      let before = start;
      order.forEach((place, done) => {
        [mixed[place], changed[place]] = [settings[place], 1];
        const key = changed.join("");
        if (!known.has(key)) known.set(key, predict(mixed));
        const after = Number.isFinite(known.get(key)) ? known.get(key) : start + ((done + 1) / order.length) * (end - start);
        effects.set(place, effects.get(place) + (after - before) / orders[at].length / rows.length);
        before = after;
      });
    }
    yield;
  }
  return { base, effects: [...effects] };
}

// `effects` has each input's name, setting and effect. The greatest comes first.
// The bars' scale spans at `least` so much, so that a trifle looks like one.
function effectRows(base, effects, title, end, unit, least) {
  const sorted = [...effects].sort((one, other) => Math.abs(other[2]) - Math.abs(one[2])), stops = [base];
  if (sorted.length > MOST_BARS) {
    const others = sorted.splice(MOST_BARS - 1);
    sorted.push([`${others.length} others`, null, others.reduce((sum, [, , effect]) => sum + effect, 0)]);
  }
  for (const [, , effect] of sorted) stops.push(stops.at(-1) + effect);
  const [low, high] = [Math.min(...stops), Math.max(...stops)], margin = Math.max(least - (high - low), 0) / 2;
  const span = extent([low - margin, high + margin]), x = linear(span, [0, 99]);
  const marks = [3, 4, 6].map((count) => labelled(span, count)).find((own) => own.length > 1) ?? [];
  const decimals = Math.min(Math.max(2 - Math.floor(Math.log10(span[1] - span[0])), 0), 12);
  const amount = (value, signDisplay) => `${value.toLocaleString("en-US", { signDisplay, minimumFractionDigits: decimals, maximumFractionDigits: decimals })} ${unit}`.trim();
  const lines = () => marks.map(([at]) => element("span", { class: "rule", style: `left: ${x(at)}%` }));
  const row = (label, from, to, text, value) => {
    const style = `left: ${x(Math.min(from, to))}%; width: ${Math.abs(x(to) - x(from))}%`;
    const bar = element("span", { class: to < from ? "bar lowers" : "bar", style });
    return element("tr", { "data-value": value }, element("td", { title: label.join("") }, element("span", { class: "label" }, ...label.map((part) => element("span", {}, part)))), element("td", {}, ...lines(), bar), element("td", { class: "number" }, text));
  };
  const steps = sorted.map(([name, setting, effect], at) => {
    const label = setting === null ? [name] : [name, ` = ${typeof setting === "string" ? setting : written(setting, 6)}`];
    return row(label, stops[at], stops[at + 1], amount(effect, "exceptZero"), effect);
  });
  const room = 6 * Math.max(0, ...marks.map(([, text]) => text.length + 1)); // percent of the column that a label takes
  const every = marks.length > 1 ? Math.ceil(room / (x(marks[1][0]) - x(marks[0][0]))) : 1;
  const scale = marks.filter((_, at) => at % every === 0).map(([at, text]) => element("span", { class: "mark", style: `left: ${x(at)}%` }, text));
  return [
    element("tbody", {}, row(["Mean in training"], base, base, amount(base), base), ...steps, row([title], end, end, amount(end), end)),
    element("tfoot", {}, element("tr", {}, element("td"), element("td", {}, ...scale), element("td", { class: "number" }, unit))),
  ];
}
