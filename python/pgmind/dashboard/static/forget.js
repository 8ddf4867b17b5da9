// The dialog that lists everything a forget will delete, and then deletes exactly that.

import { fetchData, sendWrite } from "./api.js";
import { STATE_LABELS } from "./components.js";
import { openDialog, renderScrollRegion } from "./dialog.js";
import { h, render } from "./dom.js";
import { formatError, formatMemoryCount } from "./format.js";
import { buildLink, buildMemoryLink, getRoute } from "./router.js";

const ACTION_LABELS = {
  deleted: "will be deleted",
  withdrawn: "your statement will be deleted; another author's stays",
  kept: "stays, because another author wrote it",
};

/** Without `id`, it forgets the memories that match the route's filters. */
export async function openForgetDialog(id = null) {
  const status = h("p", { role: "status" }, "Loading…");
  const list = renderScrollRegion("Affected memories");
  const hasTagFilter = id === null && getRoute().has("tag");
  let ids = [];
  const { submitButton, errorText } = openDialog({
    title: id === null ? "Forget the filtered memories?" : `Forget memory #${id}?`,
    isDestructive: true,
    isWide: true,
    body: [status, hasTagFilter && h("p", { class: "muted" }, "A tag that is only inferred does not count."), list],
    submitLabel: "Forget permanently",
    async submit() {
      const { removed } = await sendWrite("forget", { id: ids });
      return { message: `Forgot ${formatMemoryCount(removed)}.`, link: id ? buildMemoryLink(null) : buildLink({}) };
    },
  });
  submitButton.disabled = true;
  try {
    const { memories, has_more } = await fetchData("forget", { id });
    ids = memories.filter(({ action }) => action !== "kept").map((memory) => memory.id);
    status.textContent =
      ids.length === 0
        ? "There is nothing here that you can forget."
        : `This forgets ${formatMemoryCount(ids.length)}, earlier versions included, and can't be undone.` +
          (has_more ? " More memories match; repeat this for them." : "");
    render(list, h("ul", {}, memories.map(renderAffectedMemory)));
    submitButton.disabled = ids.length === 0;
  } catch (error) {
    status.textContent = "";
    errorText.textContent = formatError(error);
  }
}

const renderAffectedMemory = ({ id, content, state, action }) =>
  h(
    "li",
    {},
    h("span", { class: "content", dir: "auto" }, content),
    h(
      "span",
      { class: "details" },
      `#${id}`,
      state !== "live" && ` · ${STATE_LABELS[state]}`,
      ` · ${ACTION_LABELS[action]}`,
    ),
  );
