// The toolbox. A category is filled as it opens, with the model's own names and the data's columns.

import { colourOf } from "./shapes.js";

const MOST_COLUMNS = 150;
const NAMES = ["metric", "signal", "parameter", "process", "data"];

export function categories(palette) {
  const names = palette.categories.flatMap(([name]) => (name === "Variables" ? ["Columns", name] : [name]));
  const contents = [...names, "Notes"].map((name) => ({ kind: "category", name, colour: colourOf(name, palette), custom: name }));
  return { kind: "categoryToolbox", contents };
}

export function fillToolbox(workspace, palette, forms, choices) {
  const filled = (type) => {
    const fields = {};
    for (const [name, about] of Object.entries(forms[type].fields)) {
      const known = NAMES.includes(about.offers) && !about.isOptional && !about.isPhrase ? choices.names(about.offers) : [];
      if (about.filled || known.length) fields[name] = about.filled || known.at(name === "target" ? -1 : 0);
    }
    return { kind: "block", type, fields, gap: 10 };
  };
  const fill = (name, contents) => workspace.registerToolboxCategoryCallback(name, contents);
  for (const [name, types] of [...palette.categories, ["Notes", ["note"]]]) {
    const inside = (type) => !forms.model.holds.includes(type);
    fill(name, () =>
      types.flatMap((type, at) => {
        const holder = at && inside(type) && !inside(types[at - 1]) && name !== "Machines" && name !== "Process";
        return [...(holder ? [label("Settings, to put inside")] : []), filled(type)];
      }),
    );
  }
  const clauses = Object.keys(forms).filter((type) => forms[type].isClause);
  fill("Variables", () => [...variables(), label("To plug in at the right of a variable"), ...clauses.map(filled)]);
  fill("Columns", () => columns(choices));
}

function variables() {
  const from = { type: "from" };
  return [
    variable("parameter", "speed", from),
    variable("parameter", "ratio", { type: "formula" }),
    variable("metric", "quality", from),
    variable("signal", "power", from),
    variable("state", "step", from),
  ];
}

function columns(choices) {
  const spare = choices.spareColumns();
  if (!choices.columns.length) return [label("Name a data file, and its columns appear here.")];
  if (!spare.length) return [label("Every column has its variable.")];
  const taken = choices.names("variable");
  const blocks = spare.slice(0, MOST_COLUMNS).map(({ source, name, unit, kind }) => {
    const from = typeof source === "string" ? ["from", { column: source }] : ["from_position", { position: `${source}` }];
    const clauses = [kind === "category" ? ["kind", { kind }] : unit && ["unit", { bracketed: unit }], source !== name && from];
    while (taken.includes(name)) name += "_2";
    return variable("parameter", name, ...clauses.filter(Boolean).map(([type, fields]) => ({ type, fields })));
  });
  const more = spare.length > MOST_COLUMNS ? [label(`${spare.length - MOST_COLUMNS} more are in the list of "from column".`)] : [];
  return [label("Drag a column into a process. For an outcome, choose metric."), ...blocks, ...more];
}

function variable(kind, name, ...clauses) {
  const chained = ([first, ...rest]) => ({ ...first, ...(rest.length && { inputs: { clause: { block: chained(rest) } } }) });
  return { kind: "block", gap: 8, ...chained([{ type: "variable", fields: { kind, name } }, ...clauses]) };
}

function label(text) {
  return { kind: "label", text };
}
