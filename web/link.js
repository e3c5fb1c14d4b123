// What is shown lives in the address's fragment, so that a link keeps it.

const REST_MS = 300;

let shown, timer;

export function readLink() {
  clearTimeout(timer);
  shown = location.hash;
  return Object.fromEntries(new URLSearchParams(shown.slice(1)));
}

export function linkTo(values) {
  const given = Object.entries(values).filter(([, value]) => value !== undefined && value !== '');
  return `#${new URLSearchParams(given)}`;
}

// With some room on either side.
export function linkToPeriod(start, length) {
  const room = Math.max(length * 0.15, 1000);
  return linkTo({view: 'timeline', from: Math.floor(start - room), to: Math.ceil(start + length + room)});
}

// Kernels may share a name, so they go by their place in the list, from 1.
export const linkToProfile = (place, line) => linkTo({view: 'profile', kernel: place + 1, line});

// A long name is shown without its middle, so it is sought by its beginning.
export const searchText = (name) => name.slice(0, 200);

// Unless it has just changed, and is about to be read.
export function rewriteLink(address) {
  if (location.hash !== shown) return;
  history.replaceState(null, '', address);
  shown = location.hash;
}

// Once the view has come to rest: rewriting the history costs a browser as much as a frame, and it limits how often.
export function keepLink(values) {
  clearTimeout(timer);
  timer = setTimeout(() => rewriteLink(linkTo(values())), REST_MS);
}
