// What the drop-down lists offer: fixed words, the names in the model, and the columns of its data.

export class Choices {
  columns = [];
  files = [];
  workspace = null;

  constructor({ fixed, declared }) {
    Object.assign(this, { fixed, declared });
  }

  for(field) {
    const none = field.isOptional && !field.separator ? [""] : [];
    const offered = [...field.words, ...this.named(field.offers, field)];
    return offered.length ? [...none, ...offered] : [];
  }

  named(list, field = {}) {
    const headings = this.columns.map((column) => column.source).filter((source) => typeof source === "string");
    const quoted = headings.map((heading) => `"${heading.replaceAll('"', '""')}"`);
    switch (list) {
      case "file":
        return this.files;
      case "column":
        return field.isQuoted ? headings : quoted;
      case "key":
        return [...quoted, "file"];
      case "term":
        return [...this.names("variable"), ...quoted.map((heading) => `column(${heading})`)];
      case "unit":
        return [...this.values("unit", "bracketed"), ...this.columns.map((one) => one.unit), ...this.fixed.unit].filter(Boolean);
      default:
        return [...this.names(list), ...(this.fixed[list] ?? [])];
    }
  }

  names(list) {
    const word = (block) => (block.type === "variable" ? block.getFieldValue("kind") : block.type);
    const blocks = this.workspace.getAllBlocks(true).filter((block) => this.declared[list]?.includes(word(block)));
    return blocks.map((block) => block.getFieldValue("name")).filter(Boolean);
  }

  values(type, field) {
    return this.workspace.getBlocksByType(type, true).map((block) => block.getFieldValue(field)).filter(Boolean);
  }

  /** Those that no variable reads yet. */
  spareColumns() {
    const read = [...this.values("from", "column"), ...this.values("from_position", "position"), ...this.names("variable")];
    const taken = new Set(read.map((source) => source.trim()));
    return this.columns.filter((column) => !taken.has(String(column.source)) && taken.add(String(column.source)));
  }
}
