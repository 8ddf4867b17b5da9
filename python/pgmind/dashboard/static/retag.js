// The dialog that previews a retag, and applies the changes that the user leaves ticked.

import { fetchData, sendWrite } from "./api.js";
import { renderEmptyState, renderStateBadge } from "./components.js";
import { openDialog, renderScrollRegion } from "./dialog.js";
import { h } from "./dom.js";
import { formatCount, formatError, formatMemoryCount, formatPercent } from "./format.js";

const REASON_RENDERERS = {
  neighbours: ({ voters, share, examples, term, term_count, match_count }) => [
    term ? [`on ${match_count} of ${term_count} tagged memories with the term “`, h("bdi", {}, term), "”, and "] : [],
    `on ${formatCount(voters, "similar memory", "similar memories")}, with ${formatPercent(share)} of the vote:`,
    examples.map(({ id, content }) => h("span", { class: "evidence" }, `#${id} `, h("bdi", {}, content))),
  ],
  implied: ({ by, share }) => [`on ${formatPercent(share)} of the recent memories tagged `, h("bdi", {}, by)],
  phrase: (reason, tag) => ["its text contains the words of “", h("bdi", {}, tag), "”"],
  none: () => "no neighbour, tag or phrase supports it any more, or it conflicts with another tag",
};

export function openRetagDialog({ can_write }) {
  const status = h("p", { role: "status" });
  const list = renderScrollRegion("Changes");
  const pruneCheckbox = h("input", { type: "checkbox", onchange: loadPreview });
  const getOptions = () => ({ prune: pruneCheckbox.checked ? 1 : null });
  let changes = [];
  let latestRequest = 0;

  const { submitButton, errorText } = openDialog({
    title: "Retag preview",
    isWide: true,
    body: [
      status,
      list,
      h("p", { class: "muted" }, "A new tag that you untick is not inferred for that memory again."),
      h("label", { class: "option" }, pruneCheckbox, "Also remove inferred tags that no longer fit"),
    ],
    submitLabel: "Apply",
    async submit(fields) {
      const selection = changes.map(({ id, added, removed }) => {
        const isTicked = (tag) => fields.getAll(id).includes(encodeURIComponent(tag));
        const dismissed = added.filter((tag) => !isTicked(tag));
        return { id, added: added.filter(isTicked), removed: removed.filter(isTicked), dismissed };
      });
      const { total } = await sendWrite("retag", { changes: JSON.stringify(selection), ...getOptions() });
      return { message: `Retagged ${formatMemoryCount(total)}.` };
    },
  });
  submitButton.hidden = !can_write;

  async function loadPreview() {
    const request = ++latestRequest;
    status.textContent = "Loading…";
    errorText.textContent = "";
    submitButton.disabled = true;
    const preview = await fetchData("retag", getOptions(), null).catch((error) => ({ error, changes: [] }));
    if (request !== latestRequest) return;
    ({ changes } = preview);
    if (preview.error) errorText.textContent = formatError(preview.error);
    status.textContent = preview.error ? "" : describePreview(preview);
    submitButton.disabled = changes.length === 0;
    list.replaceChildren(
      preview.total === 0 ? renderEmptyState("No tag would change") : h("ul", {}, changes.map(renderChange)),
    );
  }

  loadPreview();
}

const describePreview = ({ changes, total }) =>
  total > changes.length
    ? `Retag proposes changes to ${formatMemoryCount(total)}. Apply changes only the ${changes.length} listed here.`
    : `${formatMemoryCount(total)} would change. Nothing has changed yet.`;

function renderChange(change) {
  const renderOption = (tag, sign, style) =>
    h(
      "label",
      { class: "option details" },
      h("input", { type: "checkbox", name: change.id, value: encodeURIComponent(tag), checked: true }),
      h("span", { class: `tag ${style}` }, `${sign} `, h("bdi", {}, tag)),
      h("span", {}, REASON_RENDERERS[change.reasons[tag].signal](change.reasons[tag], tag)),
    );
  return h(
    "li",
    {},
    h("span", { class: "content", dir: "auto" }, change.content),
    renderStateBadge(change),
    change.added.map((tag) => renderOption(tag, "+", "inferred")),
    change.removed.map((tag) => renderOption(tag, "−", "removed")),
  );
}
