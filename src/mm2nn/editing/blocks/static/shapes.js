// Teaches Blockly the forms of the language, and which block may hold which.

import { Choosing } from "./field.js";

const COLOURS = {
  Data: "#2a7f78",
  "Files and joins": "#2a7f78",
  Process: "#52606d",
  Columns: "#1f6fb2",
  Variables: "#1f6fb2",
  Machines: "#85613c",
  Notes: "#8793a0",
};
const ANALYSIS_COLOURS = ["#6b54b0", "#9a4f96", "#4d7c2a", "#8a7214", "#a34a5e", "#4a5cb5", "#a8552b", "#2f7d55"];
const KIND_COLOURS = { parameter: "#1f6fb2", metric: "#c85a0a", signal: "#15839c", counter: "#15839c", state: "#4d7c2a" };
const NOTE = {
  label: "// {text}",
  tooltip: "A comment that stands on its own. To comment on a block, right-click it.",
  fields: { text: { words: [], isOptional: true, width: 90, filled: "a note" } },
  holds: [],
};

/** Any category with no colour of its own is an analysis, and takes the next in turn. */
export function colourOf(category, palette) {
  const analyses = palette.categories.map(([name]) => name).filter((name) => !COLOURS[name]);
  return COLOURS[category] ?? ANALYSIS_COLOURS[analyses.indexOf(category) % ANALYSIS_COLOURS.length];
}

/** Returns the forms, with that of a note. */
export function defineBlocks(palette, choices) {
  const forms = { ...palette.forms, note: NOTE };
  for (const [type, form] of Object.entries(forms)) {
    const category = palette.categories.find(([, types]) => types.includes(type))?.[0];
    const colour = type === "model" ? "#1f2933" : form.isClause ? "#5f86a8" : colourOf(category ?? "Notes", palette);
    Blockly.Blocks[type] = {
      // Blockly's own would focus the icon, and then the block could not be dragged by it.
      createIconPointerDownListener(icon) {
        return (event) => {
          const gesture = this.workspace.getGesture(event);
          gesture?.setStartBlock(this);
          gesture?.setStartIcon(icon);
        };
      },
      init() {
        shape(this, form, choices);
        this.setColour(colour);
        this.setTooltip(form.tooltip);
        this.setDragStrategy(new OneAtATime(this));
        this.getField("kind")?.setValidator((kind) => void (type === "variable" && this.setColour(KIND_COLOURS[kind])));
      },
    };
  }
  return forms;
}

function shape(block, form, choices) {
  const row = form.isClause || form.holdsClauses ? block.appendValueInput("clause") : block.appendDummyInput();
  for (const [, name, words] of form.label.matchAll(/\{(\w+)\}|([^{]+)/g)) {
    const about = form.fields[name];
    if (!about) words.trim() && row.appendField(words.trim());
    else if (about.isClosed) row.appendField(new Blockly.FieldDropdown(about.words.map((word) => [word, word])), name);
    else row.appendField(new Choosing(about, () => choices.for(about)), name);
  }
  block.setInputsInline(false);
  if (form.isClause) return Object.assign(block, { checkAndDelete: deleteAlone }).setOutput(true);
  block.setNextStatement(true);
  if (block.type === "model") return block.setDeletable(false);
  block.setPreviousStatement(true);
  if (form.holds.length && !form.holdsClauses) block.appendStatementInput("body");
}

/** Blockly would delete the clauses to its right too. */
function deleteAlone() {
  if (this.isInFlyout) return;
  Blockly.Events.setGroup(true);
  this.workspace.hideChaff();
  this.dispose(true, true);
  Blockly.Events.setGroup(false);
}

/** Blockly would take along all that follow the block. */
class OneAtATime extends Blockly.dragging.BlockDragStrategy {
  shouldHealStack(event) {
    return !event?.shiftKey;
  }
}

/** Blockly's own types see only the neighbour, but what a setting may follow depends on the block around it. */
export function checkerOf(forms) {
  const holds = (type, block) => block.type === "note" || forms[type].holds.includes(block.type);
  return class extends Blockly.ConnectionChecker {
    doTypeChecks(one, other) {
      const [upper, lower] = one.isSuperior() ? [one, other] : [other, one];
      if (upper.type === Blockly.INPUT_VALUE || !Blockly.Events.isEnabled()) return true;
      const above = upper.getSourceBlock();
      const stack = [];
      for (let block = lower.getSourceBlock(); block; block = block.getNextBlock()) stack.push(block);
      const holder = upper === above.nextConnection ? holderOf(above) : above;
      if (holder) return stack.every((block) => holds(holder.type, block));
      return Object.keys(forms).some((type) => [above, ...stack].every((block) => holds(type, block)));
    }
  };
}

function holderOf(block) {
  const top = block.getSurroundParent() ?? block.getRootBlock();
  return top.type === "model" || block.getSurroundParent() ? top : null;
}
