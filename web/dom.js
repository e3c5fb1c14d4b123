// Builds elements. A string is always a text node, so no name from a recording can become markup.

// el('td.number', {title: 'x', onclick: f}, 'text', child, [more]); null, false and undefined are skipped.
export const el = (selector, ...parts) => build((tag) => document.createElement(tag || 'div'), selector, parts);
export const svg = (selector, ...parts) => build((tag) => document.createElementNS('http://www.w3.org/2000/svg', tag), selector, parts);

function build(create, selector, parts) {
  const [tag, ...classes] = selector.split('.'), node = create(tag);
  node.classList.add(...classes);
  for (const part of parts.flat(Infinity)) {
    if (part === null || part === undefined || part === false) continue;
    if (part instanceof Node || typeof part !== 'object') node.append(part);
    else assign(node, part);
  }
  return node;
}

function assign(node, properties) {
  for (const [name, value] of Object.entries(properties)) {
    if (value === undefined) continue;
    if (name === 'style') Object.assign(node.style, value);
    else if (name.startsWith('on')) node.addEventListener(name.slice(2), value);
    else node.setAttribute(name, value);
  }
}

export function fill(node, ...parts) {
  node.replaceChildren(...el('', ...parts).childNodes);
}

// The same text again would cost a layout, and be read out again.
export function setText(node, text) {
  if (node.textContent !== text) node.textContent = text;
}

export const button = (label, title, onclick) => el('button', {type: 'button', title, 'aria-label': title, onclick}, label);

export const section = (title, note, ...body) =>
  el('section', el('h2', title, note ? el('span.note', note) : null), body);

// The commands' sentences put code between backticks.
export const prose = (text) => text.split('`').map((part, i) => (i % 2 ? el('code', part) : part));

export const notice = (text) => el('p.empty', text);

export const bar = (share) => el('span.bar', el('span', {style: {width: `${100 * (share || 0)}%`}}));

export const swatch = (backgroundColor) => el('i.swatch', {style: {backgroundColor}});

// Pairs whose value is undefined are left out.
export const facts = (pairs) =>
  el('dl', pairs.filter(([, value]) => value !== undefined).map(([name, value]) => [el('dt', name), el('dd', value)]));

export const clamp = (value, least, most) => Math.max(least, Math.min(most, value));

const tip = el('.tip', {hidden: ''});

export function showTip(event, ...lines) {
  if (!tip.isConnected) document.body.append(tip);
  fill(tip, lines.map((line) => line && el('', line)));
  tip.hidden = false;
  const below = event.clientY + 18 + tip.offsetHeight < innerHeight;
  tip.style.left = `${clamp(event.clientX + 12, 0, innerWidth - tip.offsetWidth - 8)}px`;
  tip.style.top = `${below ? event.clientY + 18 : event.clientY - tip.offsetHeight - 10}px`;
}

export function hideTip() {
  tip.hidden = true;
}
