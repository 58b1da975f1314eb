// The fragment is the page's only state. Anyone can type one, so it is only ever compared and shown as text.

const route = () => new URLSearchParams(location.hash.slice(1));

// A value may be a list. Null removes the key.
function fragment(changes, base = new URLSearchParams()) {
  for (const [key, value] of Object.entries(changes)) {
    base.delete(key);
    for (const each of [value ?? []].flat()) base.append(key, each);
  }
  return `#${base}`;
}

const here = (changes) => fragment(changes, route());

function go(changes) {
  location.hash = here(changes);
}

// For what is typed, so that Back undoes a search and not each letter.
function amend(changes) {
  location.replace(here(changes));
}

function toggled(values, value) {
  return values.includes(value) ? values.filter((each) => each !== value) : [...values, value];
}

// A value that the page does not know counts as none.
function choice(key, allowed) {
  const value = route().get(key);
  return allowed.includes(value) ? value : null;
}
