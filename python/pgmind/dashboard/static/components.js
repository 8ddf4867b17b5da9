// Components that several pages use.

import { createSvgElement, h } from "./dom.js";
import { capitalize, formatDiscoveryDate, formatPercent } from "./format.js";
import { buildMemoryLink } from "./router.js";

export const CATEGORIES = ["fact", "strategy", "assumption", "failure"];
const MAX_ROW_TAGS = 6;

// The bounds are multiples of 0.2, as those of pgmind.overview are.
export const BANDS = { strong: "40% or more", fading: "20 to 40%", critical: "under 20%", dormant: "still findable" };

export function getBand({ strength, dormant }) {
  if (dormant) return "dormant";
  return strength >= 0.4 ? "strong" : strength >= 0.2 ? "fading" : "critical";
}

export const STATE_LABELS = { live: "Current", replaced: "Replaced", expired: "Expired", future: "Not yet valid" };

const ICON_PATHS = {
  pin: "M12 17v5M8 3h8l-1 7 4 4v3H5v-3l4-4z",
  lock: "M6 11h12v9H6zM8.5 11V8a3.5 3.5 0 0 1 7 0v3",
  clock: "M12 7v5l3 2M3 12a9 9 0 1 0 18 0 9 9 0 1 0-18 0",
  tag: "M3 3h8l10 10-8 8L3 11zM7.5 7.5h.01",
  delete: "M4 7h16M9 7V4h6v3M6 7l1 13h10l1-13",
  add: "M12 5v14M5 12h14",
  edit: "M4 20l1-4L16 5l3 3L8 19z",
};

export const renderIcon = (name) =>
  createSvgElement(
    "svg",
    { class: "icon", viewBox: "0 0 24 24", "aria-hidden": "true" },
    createSvgElement("path", { d: ICON_PATHS[name] }),
  );

export function renderStrengthBar(memory) {
  const band = getBand(memory);
  const percent = formatPercent(memory.strength);
  return h(
    "div",
    { class: `strength ${band}`, role: "img", "aria-label": `Strength ${percent}, ${band}` },
    h("span", { class: "band" }, capitalize(band)),
    h("span", { class: "figure" }, percent),
    h("span", { class: "track" }, h("span", { "--share": percent })),
  );
}

export const renderBandLegend = () =>
  h(
    "ul",
    { class: "legend", "aria-label": "Strength bands" },
    Object.entries(BANDS).map(([band, range]) => h("li", { class: band }, `${capitalize(band)}: ${range}`)),
  );

export const renderTag = (tag, isInferred) =>
  h(
    "span",
    { class: isInferred ? "tag inferred" : "tag", title: isInferred && "Inferred by retag" },
    h("bdi", {}, tag),
    isInferred && h("span", { class: "visually-hidden" }, " (inferred)"),
  );

/** Marks a memory that is not current, or that a newer one is inferred to update. */
export function renderStateBadge({ state, outdated_by }) {
  if (state === "live" && !outdated_by) return null;
  const label = state === "live" ? "Outdated" : STATE_LABELS[state];
  const hasSuccessor = outdated_by && ["live", "replaced"].includes(state);
  const successor = hasSuccessor && h("a", { href: buildMemoryLink(outdated_by) }, `#${outdated_by}`);
  return h("span", { class: "badge warning" }, successor ? [`${label} by `, successor] : label);
}

export const renderBadges = (memory) => [
  h("span", { class: `category ${memory.category}` }, capitalize(memory.category)),
  renderStateBadge(memory),
  memory.pinned && h("span", { class: "badge" }, renderIcon("pin"), "Pinned"),
  memory.visibility === "private" && h("span", { class: "badge" }, renderIcon("lock"), "Private"),
];

export const renderCitation = (statement) =>
  h("span", { class: "citation" }, h("bdi", {}, statement.source), ` · ${formatDiscoveryDate(statement)}`);

// dir=auto ignores a bdi element, so the content sets the direction, and the speaker's name does not.
export const renderMemoryLink = (memory, keyPrefix = "memory") =>
  h(
    "a",
    { class: "content", dir: "auto", href: buildMemoryLink(memory.id), "data-key": `${keyPrefix}-${memory.id}` },
    memory.speaker && h("b", {}, h("bdi", {}, memory.speaker), ": "),
    memory.content,
  );

export function renderSummary(memory, keyPrefix) {
  const tags = memory.tags.slice(0, MAX_ROW_TAGS);
  return h(
    "div",
    {},
    renderMemoryLink(memory, keyPrefix),
    h(
      "div",
      { class: "details" },
      renderBadges(memory),
      renderCitation(memory),
      memory.author && h("span", {}, "by ", h("bdi", {}, memory.author)),
      h(
        "span",
        { class: "tags" },
        tags.map((tag) => renderTag(tag, !memory.explicit_tags.includes(tag))),
        memory.tags.length > tags.length && `+${memory.tags.length - tags.length}`,
      ),
    ),
  );
}

export const renderRow = (memory, footer) =>
  h("li", { class: "row" }, renderSummary(memory), renderStrengthBar(memory), footer);

export const renderEmptyState = (title, ...children) => h("div", { class: "empty" }, h("h2", {}, title), children);

export const renderButton = (label, onclick, { icon, style, key = label } = {}) =>
  h("button", { type: "button", class: style, "data-key": key, onclick }, icon && renderIcon(icon), label);
