// The table of kernels, each with the histogram of its durations.
import {bar, el, facts, fill, notice} from './dom.js';
import {bytes, count, counted, duration, share, words} from './format.js';
import {linkTo, linkToProfile, searchText} from './link.js';
import {rowOf, sorted, sortingHead, table} from './table.js';

const PAGE_ROWS = 200;

export const kernelsOf = ({report, kernels, histograms}) => report.kernels.map((kernel, i) => ({...kernel, ...histograms[i], brief: kernels[i]}));

function histogram(kernel, large) {
  const {bins, min_ns: least, max_ns: most} = kernel, peak = Math.max(...bins);
  if (!peak) return null;
  const edge = (i) => duration(Math.expm1(kernel.axis_least + (kernel.axis_range * i) / bins.length));
  const title = (calls, i) => `${counted(calls, 'call')} from ${edge(i)} to ${edge(i + 1)}`;
  const bars = el('.histogram', {role: 'img', 'aria-label': `Durations from ${duration(least)} to ${duration(most)}`},
    bins.map((calls, i) => el('span', {title: large ? title(calls, i) : undefined,
      style: {height: calls ? `max(2px, ${(100 * calls) / peak}%)` : '0'}})));
  return large ? el('.large', bars, el('.axis', [0, bins.length / 2, bins.length].map((i) => el('span', edge(i))))) : bars;
}

const time = (title, key) => ({title, key, value: (kernel) => kernel[key], cell: (kernel) => duration(kernel[key])});
export const size = (list) => (list ? list.filter((n, i) => !i || list.slice(i).some((later) => later > 1)).join('×') : '–');
const occupancy = (shape) => share(shape?.theoretical_occupancy, 1);

export const kernelColumns = (whole) => [
  {title: 'Kernel', key: 'name', kind: 'name', value: ({brief}) => brief, cell: ({brief, name}) => el('span', {title: name}, brief)},
  {title: 'Share', cell: ({total_ns: ns}) => [share(ns, whole), bar(ns / whole)]},
  time('Total', 'total_ns'),
  {title: 'Calls', key: 'calls', value: ({calls}) => calls, cell: ({calls}) => count(calls)},
  time('Min', 'min_ns'), time('p50', 'p50_ns'), time('p99', 'p99_ns'), time('Max', 'max_ns'),
  {title: 'Durations', kind: 'picture', cell: (kernel) => histogram(kernel)},
  {title: 'Occupancy', key: 'occupancy', value: ({shapes}) => shapes[0]?.theoretical_occupancy, cell: ({shapes}) => occupancy(shapes[0])},
];

const SHAPE_COLUMNS = [
  {title: 'Grid', cell: ({grid}) => size(grid)},
  {title: 'Block', cell: ({block}) => size(block)},
  {title: 'Calls', cell: ({calls}) => count(calls)},
  {title: 'Total', cell: (shape) => duration(shape.total_ns)},
  {title: 'Registers', cell: ({registers}) => count(registers)},
  {title: 'Shared', cell: ({static_shared_bytes: a, dynamic_shared_bytes: b}) => bytes((a ?? b) === undefined ? undefined : (a ?? 0) + (b ?? 0))},
  {title: 'Occupancy', cell: occupancy},
  {title: 'Limiter', cell: ({limiter}) => words(limiter ?? '–')},
  {title: 'Waves', cell: ({waves}) => waves?.toFixed(2) ?? '–'},
];

const VARIANT_COLUMN = {title: 'Variant', cell: ({variant}) => count(variant)};

function expansion(kernel, {profile}) {
  const place = profile?.kernels.findIndex(({name}) => name === kernel.name);
  const columns = kernel.variants ? [VARIANT_COLUMN, ...SHAPE_COLUMNS] : SHAPE_COLUMNS;
  const origin = (from) => [duration(from.total_ns),
    [from.operator, from.backward, from.module, from.file && `${from.file}:${from.line ?? '?'}`].filter(Boolean).join(' · ')];
  return el('.expansion',
    el('', histogram(kernel, true), el('p.note', 'Calls by duration, on a logarithmic scale'),
      el('a', {href: linkTo({view: 'timeline', search: searchText(kernel.name)})}, 'Find in the timeline')),
    el('', el('p.whole', kernel.name),
      place >= 0 && el('p', profile.kernels[place].bottleneck, ' ', el('a', {href: linkToProfile(place)}, 'Show the profile')),
      kernel.shapes.length > 0 && table(columns, kernel.shapes),
      kernel.origins && facts(kernel.origins.map(origin))));
}

const LAUNCHED_COLUMNS = [
  {title: 'Kernel', kind: 'name', cell: ({brief, name}) => el('span', {title: name}, brief)},
  {title: 'Launched', cell: ({calls}) => count(calls)},
  {title: 'In graphs', cell: (kernel) => count(kernel.in_graphs)},
];

export const launchedTable = ({report, launched}, most, text = '') => table(LAUNCHED_COLUMNS,
  report.watch.kernels.map((kernel, i) => ({...kernel, brief: launched[i]})).filter(({name}) => name.toLowerCase().includes(text)).slice(0, most));

export class Kernels {
  constructor(app) {
    this.app = app;
    this.search = el('input', {type: 'search', placeholder: 'Filter kernels  /', 'aria-label': 'Filter kernels', spellcheck: 'false',
      oninput: () => this.changed()});
    Object.assign(this, {readout: el('span.readout'), body: el('.sheet.wide', {tabindex: -1})});
    this.element = el('.stack', el('.toolbar', this.search, this.readout), this.body);
  }

  restore(link) {
    Object.assign(this, {sort: link.sort ?? 'total_ns', ascending: link.order === 'up', open: link.kernel, most: PAGE_ROWS});
    this.search.value = link.search ?? '';
    this.update();
    this.body.querySelector('[aria-expanded=true]')?.scrollIntoView({block: 'center'});
  }

  save = () => ({sort: this.sort, order: this.ascending ? 'up' : undefined, search: this.search.value, kernel: this.open});

  // Redrawing replaces the element that had the focus.
  changed(focus) {
    this.update();
    this.app.keep();
    if (focus) this.body.querySelector(focus)?.focus();
  }

  choose = ({key}) => {
    this.ascending = key === this.sort ? !this.ascending : key === 'name';
    this.sort = key;
    this.changed('[aria-sort$=scending] button');
  };

  rowsOf(columns, kernel, place) {
    const open = kernel.name === this.open;
    const toggle = () => {
      this.open = open ? undefined : kernel.name;
      this.changed(`[data-place="${place}"]`);
    };
    return [
      rowOf(columns, kernel, {tabindex: 0, 'data-place': place, 'aria-expanded': open, onclick: toggle,
        onkeydown: (event) => event.key === 'Enter' && toggle()}),
      open && el('tr.expanded', el('td', {colspan: columns.length}, expansion(kernel, this.app.overview.report))),
    ];
  }

  update() {
    const {overview} = this.app;
    if (!overview) return fill(this.body, this.app.waiting());
    const {report} = overview, text = this.search.value.toLowerCase(), columns = kernelColumns(report.totals.kernel_time_ns);
    const order = {column: columns.find(({key}) => key === this.sort) ?? columns[2], ascending: this.ascending};
    const kernels = sorted(kernelsOf(overview).filter(({name}) => name.toLowerCase().includes(text)), order);
    const most = Math.max(this.most, kernels.findIndex(({name}) => name === this.open) + 1);
    const cut = overview.kernel_names > report.kernels.length ? `; only the costliest ${count(report.kernels.length)} are here` : '';
    this.readout.textContent = `${count(kernels.length)} of ${counted(overview.kernel_names, 'name')}${cut}${report.watch?.windows ? ', in the windows only' : ''}`;
    const more = () => ((this.most = Infinity), this.update());
    fill(this.body,
      kernels.length ? el('table.kernels', sortingHead(columns, order, this.choose),
        el('tbody', kernels.slice(0, most).map((kernel, place) => this.rowsOf(columns, kernel, place))))
        : notice(text ? 'No timed kernel has this text in its name.' : 'No kernel was timed.'),
      kernels.length > most && el('button', {onclick: more}, `Show all ${count(kernels.length)}`),
      report.watch?.kernels?.length > 0 && [el('h2', 'Launched', el('span.note', 'over the whole watched job')), launchedTable(overview, Infinity, text)]);
  }

  key({key}) {
    const step = {ArrowDown: 1, ArrowUp: -1}[key];
    if (step) this.body.querySelector(`[data-place="${Number(document.activeElement.dataset.place ?? -1) + step}"]`)?.focus();
    if (key === '/') this.search.select();
    return Boolean(step) || key === '/';
  }
}
