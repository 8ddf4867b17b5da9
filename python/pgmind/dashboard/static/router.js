// The URL fragment holds the whole view state, so Back, reload and bookmarks work.

export const getRoute = () => new URLSearchParams(location.hash.slice(1));

/** Sets each of `changes` in `parameters`. An array sets several values, and null removes the parameter. */
export function applyChanges(parameters, changes) {
  for (const [name, values] of Object.entries(changes)) {
    parameters.delete(name);
    for (const value of [values ?? []].flat()) parameters.append(name, value);
  }
  return parameters;
}

/** A link to the first page of the list, with the current parameters and `changes`. */
export const buildLink = (changes) => `#${applyChanges(getRoute(), { page: null, id: null, view: null, ...changes })}`;

export const buildMemoryLink = (id) => `#${applyChanges(getRoute(), { id })}`;

/** A link with only the current space and `changes`. */
export const buildSpaceLink = (changes = {}) =>
  `#${applyChanges(new URLSearchParams(), { space: getRoute().get("space"), ...changes })}`;

export const hasFilters = () => ["tag", "category", "agent"].some((name) => getRoute().has(name));

export const buildUnfilteredLink = () => buildLink({ tag: null, category: null, agent: null });

/** Moves a token from the address bar to this origin's storage, which no other port can read. */
export function saveToken() {
  const token = getRoute().get("token");
  if (token === null) return;
  localStorage.setItem("token", token);
  history.replaceState(null, "", `#${applyChanges(getRoute(), { token: null })}`);
}
