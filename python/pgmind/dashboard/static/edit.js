// The actions that add, edit, replace, retract, restore and pin a memory.

import { fetchData, sendWrite } from "./api.js";
import { CATEGORIES, renderStateBadge } from "./components.js";
import { openDialog, renderScrollRegion } from "./dialog.js";
import { announce, h, render } from "./dom.js";
import { capitalize, formatError } from "./format.js";
import { buildMemoryLink } from "./router.js";

const SEARCH_DELAY_MS = 250;
const STORE_MESSAGES = {
  new: "Stored.",
  reinforced: "This was already known, so it was reinforced.",
  replaced: "Stored as a new version.",
  updated: "Saved.",
  unchanged: "Nothing changed.",
};

const renderField = (label, control) => h("label", { class: "field" }, h("span", {}, label), control);

const renderMemoryFields = ({ content = "", explicit_tags = [], category = "fact" }) => [
  renderField("Text", h("textarea", { name: "content", dir: "auto", rows: 4, required: true }, content)),
  renderField("Tags, one a line", h("textarea", { name: "tags", dir: "auto", rows: 3 }, explicit_tags.join("\n"))),
  renderField(
    "Category",
    h(
      "select",
      { name: "category" },
      CATEGORIES.map((name) => h("option", { value: name, selected: name === category }, capitalize(name))),
    ),
  ),
];

const describeResult = ({ id, action }) => ({
  message: STORE_MESSAGES[action] ?? "Stored.",
  link: buildMemoryLink(id),
});

export function openAddDialog() {
  openDialog({
    title: "Add a memory",
    body: [renderMemoryFields({}), renderField("Source", h("input", { name: "source", placeholder: "dashboard" }))],
    submitLabel: "Add",
    submit: async (fields) => describeResult(await sendWrite("store", Object.fromEntries(fields))),
  });
}

export function openEditDialog(memory) {
  const { submitButton } = openDialog({
    title: `Edit memory #${memory.id}`,
    body: [renderMemoryFields(memory), h("p", { class: "muted" }, "New text is stored as a new version.")],
    submitLabel: "Save",
    async submit(fields) {
      // Only edited fields are sent, because a form normalizes line endings.
      const edited = [...fields].filter(([name, value]) => value !== initialFields.get(name));
      return describeResult(await sendWrite("update", { id: memory.id, ...Object.fromEntries(edited) }));
    },
  });
  const initialFields = new FormData(submitButton.form);
}

export function openSupersedeDialog(memory) {
  const list = renderScrollRegion("Candidates");
  let searchTimer;
  let latestQuery;

  async function fetchCandidates(query) {
    const id = query.match(/^#(\d+)$/)?.[1];
    if (id) return [(await fetchData("memory", { id })).memory];
    return (await fetchData("search", { q: query, nearest: 1, tag: null, category: null })).hits;
  }

  async function showCandidates(text) {
    const query = (latestQuery = text.trim() || [...memory.content].slice(0, 300).join(""));
    const content = await fetchCandidates(query).then(
      (candidates) => candidates.filter(({ id }) => id !== memory.id).map(renderCandidate),
      (error) => [h("p", { class: "error" }, formatError(error))],
    );
    if (query !== latestQuery) return;
    render(list, content.length > 0 ? content : h("p", { class: "muted" }, "No other memory matches."));
  }

  function scheduleSearch({ target }) {
    clearTimeout(searchTimer);
    searchTimer = setTimeout(showCandidates, SEARCH_DELAY_MS, target.value);
  }

  openDialog({
    title: `Which memory replaces #${memory.id}?`,
    isWide: true,
    body: [renderField("Search by text or #id", h("input", { dir: "auto", oninput: scheduleSearch })), list],
    submitLabel: "Mark as replaced",
    async submit(fields) {
      if (!fields.has("replaced_by")) throw new Error("choose the memory that replaces this one");
      await sendWrite("supersede", { id: memory.id, replaced_by: fields.get("replaced_by") });
      return { message: "Marked as replaced." };
    },
  });
  showCandidates("");
}

const renderCandidate = (memory) =>
  h(
    "label",
    { class: "option", "data-key": `candidate-${memory.id}` },
    h("input", { type: "radio", name: "replaced_by", value: memory.id }),
    h("span", { class: "content", dir: "auto" }, memory.content),
    renderStateBadge(memory),
  );

export function openRetractDialog(memory, predecessors) {
  const renderQuote = ({ content }) => h("blockquote", { class: "content", dir: "auto" }, content);
  openDialog({
    title: `Retract memory #${memory.id}?`,
    isDestructive: true,
    body: [
      h("p", {}, "This deletes the wrong version, and can't be undone:"),
      renderQuote(memory),
      h("p", {}, "What it replaced takes its place:"),
      predecessors.map(renderQuote),
    ],
    submitLabel: "Retract",
    async submit() {
      await sendWrite("retract", { id: memory.id });
      return { message: "Retracted.", link: buildMemoryLink(predecessors.at(-1).id) };
    },
  });
}

/** Sends a write that needs no dialog, and announces `message` or the error. Resolves to whether it succeeded. */
export async function runAction(path, parameters, message) {
  try {
    await sendWrite(path, parameters);
    announce(message);
    return true;
  } catch (error) {
    announce(formatError(error));
    return false;
  }
}
