// The page on which inferred updates are confirmed or dismissed.

import { fetchData } from "./api.js";
import { renderButton, renderEmptyState, renderSummary } from "./components.js";
import { h } from "./dom.js";
import { runAction } from "./edit.js";
import { formatPercent } from "./format.js";
import { buildSpaceLink, getRoute } from "./router.js";

export async function loadReviewPage({ can_write }) {
  const { updates, has_more } = await fetchData("updates");
  const last = updates.at(-1);
  const isFirstPage = !getRoute().has("after_newer");
  const renderPageLink = (label, cursor) =>
    h("a", { class: "button", href: buildSpaceLink({ view: "review", ...cursor }) }, label);
  const renderKey = (key) => h("kbd", {}, key);
  const content = h(
    "div",
    { class: "review" },
    h("a", { class: "back", href: buildSpaceLink(), "data-key": "back" }, "← Back to the list"),
    h("h1", {}, "Inferred updates"),
    h(
      "p",
      { class: "muted" },
      "A model inferred that each newer memory makes the older one outdated. Recall returns both until you decide. ",
      [renderKey("j"), " and ", renderKey("k"), " select a pair"],
      can_write ? [", ", renderKey("c"), " confirms it and ", renderKey("d"), " dismisses it."] : ".",
    ),
    updates.length > 0
      ? h(
          "ol",
          {},
          updates.map((update) => renderUpdate(update, can_write)),
        )
      : h("div", { class: "card" }, renderEmptyState(isFirstPage ? "Nothing to review" : "Nothing more on this page")),
    h(
      "nav",
      { class: "actions", "aria-label": "Pages" },
      !isFirstPage && renderPageLink("First page"),
      has_more && last && renderPageLink("Next", { after_newer: last.newer.id, after_older: last.older.id }),
    ),
  );
  return { title: "Inferred updates", content };
}

function renderUpdate({ older, newer, probability }, canWrite) {
  const key = `update-${older.id}-${newer.id}`;

  async function decide({ currentTarget }, path, message) {
    const item = currentTarget.closest(".update");
    if (await runAction(path, { id: older.id, replaced_by: newer.id }, message)) {
      (item.nextElementSibling ?? item.previousElementSibling)?.focus();
    }
  }
  const confirmUpdate = (event) => decide(event, "supersede", `Confirmed: #${newer.id} replaces #${older.id}.`);
  const dismissUpdate = (event) => decide(event, "restore", `Dismissed: #${older.id} is still current.`);

  function handleKey(event) {
    if (event.ctrlKey || event.metaKey || event.altKey || event.repeat) return;
    ({ c: confirmUpdate, d: dismissUpdate })[event.key]?.(event);
  }

  return h(
    "li",
    { class: "card update", tabindex: 0, "data-key": key, onkeydown: canWrite && handleKey },
    h("section", {}, h("h2", {}, `Older · #${older.id}`), renderSummary(older, `${key}-older`)),
    h("section", {}, h("h2", {}, `Newer · #${newer.id}`), renderSummary(newer, `${key}-newer`)),
    h(
      "div",
      { class: "actions" },
      h("span", { class: "muted" }, `Model's probability: ${formatPercent(probability)}`),
      canWrite && [
        renderButton("Dismiss", dismissUpdate, { key: `${key}-dismiss` }),
        renderButton("Confirm", confirmUpdate, { key: `${key}-confirm`, style: "solid" }),
      ],
    ),
  );
}
