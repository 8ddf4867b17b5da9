// Renders the page that the URL names, and keeps it current by polling.

import { fetchData } from "./api.js";
import { findByKey, h, render } from "./dom.js";
import { formatError } from "./format.js";
import { loadListPage } from "./list.js";
import { loadMemoryPage } from "./memory.js";
import { loadReviewPage } from "./review.js";
import { buildLink, buildSpaceLink, getRoute, saveToken } from "./router.js";

const POLL_INTERVAL_MS = 3000;
const MAX_POLL_INTERVAL_MS = 30_000;
const MIN_IDLE_RATIO = 10; // to the duration of the last load, so that a slow database is polled less often
const [main, banner, spaceSelect, searchForm, queryInput, identityLabel, homeLink, themeButton, skipButton] = [
  "main",
  "banner",
  "space",
  "search",
  "query",
  "identity",
  "home",
  "theme",
  "skip",
].map((id) => document.getElementById(id));

let latestLoad = 0;
let pollTimer;
let renderedHash = null; // of the page on screen
let loadedHash = null; // the same, or null if that page is an error
const savedPositions = new Map(); // by hash

function selectPageLoader() {
  if (getRoute().has("id")) return loadMemoryPage;
  return getRoute().get("view") === "review" ? loadReviewPage : loadListPage;
}

async function refreshPage() {
  const [load, hash, startedAt] = [++latestLoad, location.hash, performance.now()];
  clearTimeout(pollTimer);
  let session, page, error;
  try {
    session = await fetchData("session");
    page = await selectPageLoader()(session);
  } catch (caught) {
    error = caught;
  }
  if (load !== latestLoad || hash !== location.hash) return;

  const keepsPage = error && !(error.status < 500) && hash === loadedHash;
  banner.textContent = keepsPage ? `${formatError(error)} This page may be out of date. Retrying…` : "";
  if (!keepsPage) {
    page ??= buildErrorPage(error);
    renderHeader(session);
    document.title = `${page.title} · pgmind`;
    render(main, page.content);
    if (hash !== renderedHash) restorePosition(hash);
    [renderedHash, loadedHash] = [hash, error ? null : hash];
  }
  main.removeAttribute("aria-busy");
  const idleTime = error ? 0 : Math.min(MIN_IDLE_RATIO * (performance.now() - startedAt), MAX_POLL_INTERVAL_MS);
  pollTimer = setTimeout(refreshIfVisible, Math.max(POLL_INTERVAL_MS, idleTime));
}

function refreshIfVisible() {
  if (!document.hidden) refreshPage();
}

function renderHeader(session) {
  spaceSelect.hidden = searchForm.hidden = !session;
  homeLink.href = buildSpaceLink();
  if (!session) return;
  const spaces = [...new Set([session.space, ...session.spaces])].sort();
  render(
    spaceSelect,
    spaces.map((space) => h("option", { value: space }, space)),
  );
  spaceSelect.value = session.space;
  identityLabel.textContent = (session.agent ?? "admin") + (session.can_write ? "" : ", read-only");
}

function buildErrorPage(error) {
  const buildPage = (title, message, action) => ({
    title,
    content: h(
      "section",
      { class: "card empty welcome", role: "alert" },
      h("h1", {}, title),
      h("p", { class: "muted" }, message),
      action,
    ),
  });
  if (error.status === 401) {
    const message = "Its link holds a token, which changes each time that it starts. This command opens it:";
    return buildPage("This dashboard is locked", message, h("code", {}, "pgmind ui"));
  }
  if (!(error.status < 500)) return buildPage("This page can't be loaded", `${formatError(error)} Retrying…`);
  const title = error.status === 404 ? "No such memory" : "The request was rejected";
  return buildPage(title, formatError(error), h("a", { class: "button", href: "#" }, "Go to the list"));
}

let isHistoryTraversal = false;

/** Returns to the saved scroll position and focus after Back or Forward, and when a memory's page is left. */
function restorePosition(hash) {
  const [previous, current] = [new URLSearchParams(renderedHash?.slice(1)), getRoute()];
  const position = (isHistoryTraversal || (previous.has("id") && !current.has("id"))) && savedPositions.get(hash);
  const isOtherPage = ["id", "page", "view", "after_newer"].some((name) => previous.get(name) !== current.get(name));
  if (position) {
    (findByKey(position.focusKey) ?? main).focus({ preventScroll: true });
    scrollTo(0, position.scrollY);
  } else if (renderedHash !== null && isOtherPage) {
    scrollTo(0, 0);
    if (document.activeElement !== queryInput) main.focus({ preventScroll: true });
  }
}

function savePosition() {
  if (location.hash !== renderedHash) return;
  savedPositions.set(renderedHash, { scrollY, focusKey: document.activeElement.dataset.key });
}

function handleNavigation() {
  saveToken();
  isHistoryTraversal = history.state === "visited";
  history.replaceState("visited", "");
  document.querySelector("dialog")?.close();
  queryInput.value = getRoute().get("q") ?? "";
  main.setAttribute("aria-busy", "true");
  refreshPage();
}

function setTheme(name) {
  if (name) document.documentElement.dataset.theme = name;
}

/** "/" focuses the search box, and j and k the next and previous memory or inferred update. */
function handleShortcut(event) {
  if (event.ctrlKey || event.metaKey || event.altKey || event.target.closest("input, select, dialog")) return;
  const items = [...main.querySelectorAll(main.querySelector(".update") ? ".update" : "a.content")];
  const index = items.findIndex((item) => item.contains(document.activeElement));
  const target = { "/": queryInput, j: items[index + 1], k: items[index - 1] }[event.key];
  if (!target) return;
  event.preventDefault();
  target.focus();
  target.select?.();
}

history.scrollRestoration = "manual"; // the browser would restore it before the page has loaded
addEventListener("hashchange", handleNavigation);
addEventListener("refresh", refreshPage);
addEventListener("keydown", handleShortcut);
for (const type of ["scroll", "focusin", "click"]) addEventListener(type, savePosition);
document.addEventListener("visibilitychange", refreshIfVisible);
skipButton.addEventListener("click", () => main.focus());
spaceSelect.addEventListener("change", () => (location.hash = new URLSearchParams({ space: spaceSelect.value })));
searchForm.addEventListener("submit", (event) => {
  event.preventDefault();
  const target = buildLink({ q: queryInput.value.trim() || null, nearest: null, agent: null });
  if (target === location.hash) refreshPage();
  else location.hash = target;
});
themeButton.addEventListener("click", () => {
  const systemTheme = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  const nextTheme = (document.documentElement.dataset.theme ?? systemTheme) === "dark" ? "light" : "dark";
  localStorage.setItem("theme", nextTheme);
  setTheme(nextTheme);
});

setTheme(localStorage.getItem("theme"));
handleNavigation();
