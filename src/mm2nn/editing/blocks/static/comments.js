// A block's comment opens with the caret in it. Blockly would leave the keys with the block, where Backspace deletes it.

class Comment extends Blockly.icons.CommentIcon {
  async setBubbleVisible(isVisible) {
    await super.setBubbleVisible(isVisible);
    const editor = isVisible && this.getBubble()?.getEditor();
    if (!editor) return;
    const area = editor.getFocusableElement();
    Blockly.getFocusManager().focusNode(editor);
    area.setSelectionRange(area.value.length, area.value.length);
  }
}

export function prepareComments(element, onEdit) {
  Blockly.icons.registry.unregister(Comment.TYPE.toString());
  Blockly.icons.registry.register(Comment.TYPE, Comment);
  const item = Blockly.ContextMenuRegistry.registry.getItem("blockComment"), addOrRemove = item.callback;
  item.callback = (scope, ...rest) => {
    addOrRemove(scope, ...rest);
    scope.block.getIcon(Comment.TYPE)?.setBubbleVisible(true);
  };
  element.addEventListener("input", ({ target }) => {
    if (!target.matches("textarea")) return;
    target.dispatchEvent(new Event("change")); // Blockly would take a comment only when the caret leaves it
    onEdit(); // and it reports nothing of two quick keys that undo each other, though the text may have the first
  });
}
