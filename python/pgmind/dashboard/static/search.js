// The hits of a search, each with the signals that make up its score.

import { renderEmptyState, renderIcon, renderRow } from "./components.js";
import { h } from "./dom.js";
import { formatCount, formatDate, formatDateTime } from "./format.js";
import { buildLink, buildMemoryLink, buildUnfilteredLink, getRoute } from "./router.js";

// The keys of `why` that are shares of the score, in one order so that the hits' bars can be compared.
const SIGNALS = {
  meaning: "similarity of meaning to the question",
  keyword: "words shared with the question",
  time: "falls in the period that the question names",
  context: "nearby messages match",
  speaker: "said by someone whom the question names",
  graph: "connected to a better hit",
  answer_type: "has the kind of answer asked for: a date, number or name",
  recency: "ranked above another version of its fact",
  substance: "a deduction for questions and small talk",
  strength: "a deduction for decay",
};
const MIN_SHARE = 0.005;

const listShares = (why) =>
  Object.keys(SIGNALS)
    .map((name) => [name, why[name]])
    .filter(([, share]) => Math.abs(share) >= MIN_SHARE);

const formatSignal = (name) => name.replaceAll("_", " ");

export function renderSearchResults(query, { hits, hidden_count, window }) {
  const isNearest = getRoute().has("nearest");
  const renderLink = (label, href) => h("a", { class: "button", href }, label);
  const hiddenMessage = hidden_count > 0 && `The filters hide ${formatCount(hidden_count, "match", "matches")}`;
  const clearLink = renderLink("Clear filters", buildUnfilteredLink());

  let results;
  if (hits.length > 0) {
    results = [
      hiddenMessage && h("p", { class: "pager" }, h("span", {}, `${hiddenMessage}.`), clearLink),
      h(
        "ol",
        { class: "rows" },
        hits.map((hit) => renderRow(hit, renderScore(hit))),
      ),
      renderSignalLegend(hits),
    ];
  } else if (hiddenMessage) {
    results = renderEmptyState(hiddenMessage, clearLink);
  } else {
    results = renderEmptyState(
      "Nothing relevant is known",
      h("p", { class: "muted" }, "An agent that asked this would get no memories."),
      !isNearest && renderLink("Show the nearest anyway", buildLink({ nearest: 1 })),
    );
  }
  return [
    h(
      "div",
      { class: "toolbar search-header" },
      h("h2", {}, isNearest ? "Nearest to" : `${formatCount(hits.length, "hit")} for`, " “", h("bdi", {}, query), "”"),
      window && h("span", { class: "window" }, renderIcon("clock"), formatPeriod(window)),
      renderLink("Clear search", buildLink({ q: null, nearest: null })),
    ),
    results,
    h("p", { class: "pager muted" }, "Searching here doesn't count as a recall, so it strengthens nothing."),
  ];
}

/** A period of whole days is shown as dates, the last one inclusive. */
function formatPeriod({ since, until }) {
  const isMidnight = (iso) => new Date(iso).toTimeString().startsWith("00:00:00");
  const formatBound = (iso) => (isMidnight(iso) ? formatDate(iso) : formatDateTime(iso));
  if (!until) return `Since ${formatBound(since)}`;
  if (!since) return `Before ${formatBound(until)}`;
  const first = formatBound(since);
  const last = isMidnight(until) ? formatDate(new Date(new Date(until) - 1).toISOString()) : formatDateTime(until);
  return first === last ? first : `${first} – ${last}`;
}

function renderScore({ score, why }) {
  const gains = listShares(why).filter(([, share]) => share > 0);
  const deductions = listShares(why).filter(([, share]) => share < 0);
  return h(
    "div",
    { class: "breakdown" },
    h("span", { class: "score" }, "Score ", h("b", {}, score.toFixed(2))),
    h(
      "span",
      { class: "track", "aria-hidden": "true" },
      h(
        "span",
        { class: "stack", "--share": `${(100 * score).toFixed(1)}%` },
        gains.map(([name, share]) => h("span", { "data-signal": name, "--share": Math.round(1000 * share) })),
      ),
    ),
    h(
      "ul",
      { class: "signals", "aria-label": "Shares of the score" },
      gains.map(([name, share]) => h("li", { "data-signal": name }, renderShare(name, share))),
      why.graph >= MIN_SHARE && why.edge && h("li", { class: "edge" }, renderEdge(why.edge)),
      // The bar ends at the score, so deductions have no segment and no colour.
      deductions.length > 0 &&
        h(
          "li",
          { class: "deductions" },
          deductions.map(([name, share]) => h("span", {}, renderShare(name, share))),
        ),
    ),
  );
}

function renderSignalLegend(hits) {
  const shares = new Map(hits.flatMap(({ why }) => listShares(why)));
  return h(
    "ul",
    { class: "legend", "aria-label": "Signals" },
    Object.entries(SIGNALS).map(
      ([name, description]) =>
        shares.has(name) &&
        h("li", { "data-signal": shares.get(name) > 0 && name }, h("b", {}, formatSignal(name)), `: ${description}`),
    ),
  );
}

const renderShare = (name, share) => [
  `${formatSignal(name)} `,
  h("b", {}, `${share < 0 ? "−" : "+"}${Math.abs(share).toFixed(2)}`),
];

const renderEdge = ({ from, relation }) => [
  from ? ["from ", h("a", { href: buildMemoryLink(from) }, `#${from}`)] : "named in the question",
  relation && [": ", h("bdi", {}, relation)],
];
