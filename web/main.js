// The page's frame: tabs, theme and keys, and what is known of the recording so far.
import {bar, button, el, fill, hideTip} from './dom.js';
import {Flame} from './flame.js';
import {help} from './help.js';
import {Kernels} from './kernels.js';
import {keepLink, linkTo, readLink, rewriteLink} from './link.js';
import {overviewPage} from './overview.js';
import {memoryPage, postmortemPage, ranksPage} from './pages.js';
import {Profile} from './profile.js';
import {Sheet} from './sheet.js';
import {source} from './source.js';
import {Timeline} from './timeline.js';

const VIEWS = [
  {name: 'overview', title: 'Overview', make: (app) => new Sheet(app, overviewPage)},
  {name: 'timeline', title: 'Timeline', make: (app) => new Timeline(app)},
  {name: 'kernels', title: 'Kernels', make: (app) => new Kernels(app)},
  {name: 'flame', title: 'Flame graph', make: (app) => new Flame(app)},
  {name: 'memory', title: 'Memory', make: memoryPage},
  {name: 'ranks', title: 'Ranks', make: ranksPage},
  {name: 'postmortem', title: 'Post-mortem', make: (app) => new Sheet(app, postmortemPage)},
  {name: 'profile', title: 'Profile', make: (app) => new Profile(app), shown: ({profiled}) => profiled},
];
const POLL_MS = 250;
// A tape with more rows opens on the timeline, since its report takes a while.
const MANY_ROWS = 5e6;

const root = document.documentElement, darkness = matchMedia('(prefers-color-scheme: dark)');
const title = el('span.recording'), progress = el('span.progress'), problem = el('p.problem', {role: 'alert', hidden: ''});
const main = el('main');
let current;

const app = {
  keep: () => keepLink(() => ({view: current.name, ...current.page.save()})),

  fail(error) {
    problem.textContent = error.message;
    problem.hidden = false;
  },

  waiting: () => el('p.empty', 'Reading the recording. The ', el('a', {href: linkTo({view: 'timeline'})}, 'timeline'), ' is ready now.'),

  async refresh() {
    const before = app.state, state = await source.ask('state');
    if (state.reported) app.overview ??= await source.ask('overview');
    if (state.indexed) app.flames ??= await source.ask('flames');
    if (!source.live) app.whole = await source.picture();
    app.state = state;
    for (const {tab, shown} of VIEWS) tab.hidden = shown && !shown(state);
    if (state.failure) app.fail(new Error(state.failure));
    const share = (state.indexed_share + (state.reported ? 1 : state.reported_share)) / 2;
    fill(progress, !(state.indexed && state.reported) && [`Reading ${Math.floor(100 * share)}%`, bar(share)]);
    const stage = ({indexed, reported, tracks}) => `${indexed} ${reported} ${tracks.length}`;
    if (before && stage(before) !== stage(state)) current?.page.update();
  },
};

function show() {
  const link = readLink(), usual = VIEWS[app.state.reported || app.state.rows < MANY_ROWS ? 0 : 1];
  hideTip();
  current = VIEWS.find(({name}) => name === link.view) ?? usual;
  current.page ??= current.make(app);
  for (const view of VIEWS) view.tab.setAttribute('aria-current', view === current ? 'page' : 'false');
  if (!current.page.element.isConnected) main.replaceChildren(current.page.element);
  current.page.restore(link);
  main.querySelector('.stage canvas, .sheet')?.focus({preventScroll: true});
}

// A view comes back as it was left.
const addressOf = (view) => linkTo({view: view.name, ...view.page?.save()});

function go(view) {
  rewriteLink(addressOf(current));
  location.hash = addressOf(view);
}

// Storage may be forbidden, as it is to some pages that come from a file.
function remembered(use) {
  try {
    return use(localStorage);
  } catch {
    return undefined;
  }
}

function applyTheme(chosen = remembered((storage) => storage.getItem('warptape-theme'))) {
  root.dataset.theme = chosen ?? (darkness.matches ? 'dark' : 'light');
  current?.page.update();
}

function toggleTheme() {
  const theme = root.dataset.theme === 'dark' ? 'light' : 'dark';
  remembered((storage) => storage.setItem('warptape-theme', theme));
  applyTheme(theme);
}

function press(event) {
  const {key, target} = event;
  if (event.ctrlKey || event.metaKey || event.altKey || help.open || !current) return;
  if (target.matches('input')) {
    if (key !== 'Escape' && key !== 'ArrowDown') return;
    target.blur();
  } else if (key === '?') help.showModal();
  else if (key === 't') toggleTheme();
  else if (VIEWS[key - 1]?.tab.hidden === false) go(VIEWS[key - 1]);
  else if (!current.page.key?.(event)) return;
  event.preventDefault();
}

async function start() {
  for (const view of VIEWS) {
    view.tab = el('a', {href: linkTo({view: view.name}), hidden: view.shown && '', onclick: (event) => {
      if (event.ctrlKey || event.metaKey || !current) return;
      event.preventDefault();
      go(view);
    }}, view.title);
  }
  applyTheme();
  document.body.append(
    el('header.top', el('b.brand', 'warptape'), el('nav', VIEWS.map(({tab}) => tab)), title, progress,
      button('◐', 'Light or dark (T)', toggleTheme), button('?', 'Keys (?)', () => help.showModal())),
    problem, main, help);
  await app.refresh();
  title.textContent = title.title = app.state.title;
  document.title = `${app.state.title} · warptape`;
  show();
  addEventListener('hashchange', show);
  addEventListener('keydown', press);
  darkness.addEventListener('change', () => applyTheme());
  while (!(app.state.indexed && app.state.reported) && !app.state.failure) {
    await new Promise((resolve) => setTimeout(resolve, POLL_MS));
    await app.refresh();
  }
  root.dataset.ready = 'true';
}

start().catch(app.fail);
