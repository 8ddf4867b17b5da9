// DOM helpers. Elements are constructed and never parsed, so a memory's text can't become markup.

const EVENT_HANDLERS = ["onclick", "onchange", "onkeydown", "onsubmit"];
const NOTICE_TIMEOUT_MS = 6000;

function populateElement(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (value === null || value === undefined || value === false) continue;
    if (name.startsWith("on")) element[name] = value;
    else if (name.startsWith("--")) element.style.setProperty(name, value);
    else element.setAttribute(name, value === true ? "" : value);
  }
  element.append(...children.flat(Infinity).filter(Boolean));
  return element;
}

/** Creates an HTML element, as hyperscript does. Falsy children are omitted. */
export const h = (tag, attributes, ...children) => populateElement(document.createElement(tag), attributes, children);

export const createSvgElement = (tag, attributes, ...children) =>
  populateElement(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

/** Replaces only the nodes that differ, so that a refresh keeps the user's text selection. */
function patchChildren(parent, source) {
  const [oldNodes, newNodes] = [[...parent.childNodes], [...source.childNodes]];
  newNodes.forEach((node, index) => {
    const oldNode = oldNodes[index];
    if (!oldNode) parent.append(node);
    else if (!oldNode.cloneNode().isEqualNode(node.cloneNode())) oldNode.replaceWith(node);
    else if (node instanceof Element) {
      for (const name of EVENT_HANDLERS) oldNode[name] = node[name];
      patchChildren(oldNode, node);
    }
  });
  for (const node of oldNodes.slice(newNodes.length)) node.remove();
}

export const findByKey = (key) => document.querySelector(`[data-key="${CSS.escape(key)}"]`);

/** Sets the children of `parent`. If the focused control is replaced, the one with its data-key gets the focus. */
export function render(parent, ...children) {
  const focused = parent.contains(document.activeElement) && document.activeElement;
  patchChildren(parent, h("div", {}, children));
  if (focused && !focused.isConnected) (findByKey(focused.dataset.key) ?? parent).focus({ preventScroll: true });
}

let noticeTimer;

/** Shows a status message, until the next one if `timeoutMs` is null. */
export function announce(text, timeoutMs = NOTICE_TIMEOUT_MS) {
  const notice = document.getElementById("notice");
  notice.textContent = text;
  clearTimeout(noticeTimer);
  if (timeoutMs) noticeTimer = setTimeout(() => notice.replaceChildren(), timeoutMs);
}
