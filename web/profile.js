// What the profiling engines found: all kernels, and each down to its instructions.
import {Code, baseName, lineKey, stallsCard} from './code.js';
import {bar, el, facts, fill, notice, prose, section} from './dom.js';
import {bytes, count, counted, duration, processName, scaled, sentence, share, words} from './format.js';
import {size} from './kernels.js';
import {linkTo, linkToPeriod, linkToProfile} from './link.js';
import {linkToItem} from './periods.js';
import {rooflineChart, rooflineText} from './roofline.js';
import {source} from './source.js';
import {table} from './table.js';

const CHARTED = 30;
const HEADLINES = {
  sm_throughput_percent: 'SM throughput', memory_throughput_percent: 'Memory throughput', dram_throughput_percent: 'DRAM throughput',
  tensor_active_percent: 'Tensor activity', occupancy_percent: 'Occupancy', warp_efficiency_percent: 'Warp efficiency',
  l1_hit_percent: 'L1 hits', l2_hit_percent: 'L2 hits', load_efficiency_percent: 'Load efficiency', store_efficiency_percent: 'Store efficiency',
};
const METHODS = {none: 'not measured', replay: 'replay', launches: 'successive launches', scope: 'instances of the scope'};

function figure(key, value) {
  if (value === undefined) return '–';
  if (key.endsWith('_percent')) return share(value, 100);
  if (key.endsWith('_ns')) return duration(value);
  if (key.endsWith('_bytes')) return bytes(Math.round(value));
  if (key.endsWith('_bytes_per_s') || key.endsWith('_hz')) return scaled(value, key.endsWith('_hz') ? 'Hz' : 'B/s');
  return Math.abs(value) >= 1000 ? count(Math.round(value)) : String(Number(value.toPrecision(3)));
}

const counter = (title, key) => ({title, cell: ({counters}) => figure(key, counters?.[key])});
const COUNTER_COLUMNS = [
  counter('SM', 'sm_throughput_percent'), counter('Memory', 'memory_throughput_percent'), counter('DRAM', 'dram_throughput_percent'),
  counter('Tensor', 'tensor_active_percent'), counter('Occupancy', 'occupancy_percent'), counter('IPC', 'ipc'),
];
const filled = (columns, items) => table(columns.filter(({cell}) => items.some((item) => cell(item) !== '–')), items);
const warnings = (lines) => lines.length > 0 && el('ul.card.warning', lines.map((line) => el('li', prose(sentence(line)))));

// ---- All kernels ----

function policy({profile, totals}, state) {
  const sampler = state.processes.find((process) => process.sampled_from !== undefined);
  const covered = (ns, verb) => ns !== undefined && totals.kernel_time_ns > 0 && `${share(ns, totals.kernel_time_ns)} ${verb}`;
  const list = (...parts) => parts.filter(Boolean).join(', ') || undefined;
  return el('.card', facts([
    ['Engines', list(...profile.engines)],
    ['Policy', list(profile.cache && `${profile.cache} L2`, profile.clocks && `clocks ${profile.clocks}`, profile.passes > 1 && `times from the first of ${profile.passes} runs`)],
    ['Kernel time', list(covered(profile.measured_ns, 'measured'), covered(profile.sampled_ns, 'sampled'))],
    ['Samples', list(profile.samples > 0 && counted(profile.samples, 'PC sample'))],
    ['Over time', sampler && el('a', {href: linkToPeriod(sampler.sampled_from, sampler.sampled_for)}, `${counted(profile.pm_samples, 'PM sample')} in the timeline`)],
    ['Held', profile.held_ns ? `Measuring held the job up for ${duration(profile.held_ns)}, which is shaded in the timeline. Kernel times are undisturbed.` : undefined],
  ]));
}

export function bottlenecks({report: {profile, totals}, profiled}, most = Infinity) {
  const name = ({place, name: whole, bottleneck, faults}) => [
    el('a', {title: whole, href: linkToProfile(place)}, profiled[place]), faults.map(({rule}) => el('span.chip.fault', words(rule))),
    el('p.note', bottleneck ?? 'Nothing was measured that could tell.')];
  return profile.kernels.length > 0 && section('Bottlenecks', 'by kernel time', filled([
    {title: '#', cell: ({place}) => place + 1}, {title: 'Kernel', kind: 'name.wrapped', cell: name},
    {title: 'Share', cell: ({total_ns: ns}) => share(ns, totals.kernel_time_ns)}, {title: 'Total', cell: ({total_ns: ns}) => duration(ns)}, ...COUNTER_COLUMNS,
  ], profile.kernels.slice(0, most).map((kernel, place) => ({...kernel, place}))));
}

function allKernels({overview, state}) {
  const {report, profiled} = overview, {profile} = report, left = overview.profiled_kernels - profile.kernels.length;
  const chart = rooflineChart(profile.kernels.slice(0, CHARTED).map(({roofline}, place) => ({roofline, name: profiled[place], number: place + 1, href: linkToProfile(place)})));
  return [
    el('header.title', el('h1', 'Profile')), warnings(profile.missing),
    el('.pair', section('How it was measured', null, policy(report, state)), chart && section('Roofline', 'numbered as below', el('.card', chart))),
    bottlenecks(overview), left > 0 && el('p.note', `And ${count(left)} cheaper ones, which report --json has.`),
    profile.scopes.length > 0 && section('Scopes', 'counters over each as a whole', filled([
      {title: 'Scope', kind: 'name', cell: (scope) => el('a.quiet', {href: linkToItem(state, scope, scope.start_ns, scope.held_ns)}, scope.scope ?? 'unknown')},
      counter('Time', 'duration_ns'), ...COUNTER_COLUMNS, counter('DRAM read', 'dram_read_bytes'), counter('DRAM written', 'dram_written_bytes'),
    ], profile.scopes)),
  ];
}

// ---- One kernel ----

function faultCard(fault, choose) {
  return el('li.finding', el('.stake', el('b', share(fault.share, 1)), el('.note', 'of a launch, estimated')),
    el('', el('h3', sentence(fault.message)), el('p.remedy', el('b', 'Remedy  '), prose(fault.remedy)),
      el('p.places', fault.file && el('button.link', {title: fault.file, onclick: () => choose(lineKey(fault))}, `${baseName(fault.file)}:${fault.line}`))));
}

function headlines({counters = {}}) {
  const rows = Object.entries(HEADLINES).filter(([key]) => key in counters).map(([key, title]) => [title, [el('b', figure(key, counters[key])), bar(counters[key] / 100)]]);
  return rows.length > 0 && section('Counters', 'of one launch', el('.card.gauges', facts(rows)));
}

function measurements({measurements: all}, state) {
  return all.length > 0 && section('Measurements', all.length > 1 && 'the page is about the first', filled([
    {title: 'Scope', kind: 'name', cell: (one) => [one.scope ?? processName(one), one.reason && el('span.note', {title: one.reason}, `not replayed, because ${one.reason}`),
      one.no_counters && el('p.note', `No counters: ${one.no_counters}.`)]},
    {title: 'Grid', cell: ({grid}) => size(grid)}, {title: 'Block', cell: ({block}) => size(block)}, {title: 'Calls', cell: ({calls}) => count(calls)},
    counter('Time', 'duration_ns'), ...COUNTER_COLUMNS,
    {title: 'By', cell: (one) => el('a', {href: linkToItem(state, one, one.start_ns, one.held_ns)}, `${METHODS[one.method]}, ${one.cache} L2`)},
  ], all));
}

function everyCounter({counters = {}, metrics = {}}) {
  const list = (values, name, text) => facts(Object.entries(values).map(([key, value]) => [name(key), text(key, value)]));
  return Object.keys({...counters, ...metrics}).length > 0 && el('details', el('summary', 'Every counter, by our name and by NVIDIA’s'),
    el('.card.columns', list(counters, (key) => key, figure), list(metrics, (key) => key, (key, value) => figure('', value))));
}

export class Profile {
  element = el('.sheet.roomy', {tabindex: -1});
  details = new Map();

  constructor(app) {
    this.app = app;
  }

  restore(link) {
    Object.assign(this, {place: link.kernel - 1, line: link.line});
    this.update();
    this.element.scrollTop = 0;
  }

  save = () => ({kernel: this.place >= 0 ? this.place + 1 : undefined, line: this.line});

  choose = (line, clicked) => {
    this.line = line;
    this.code?.select(line, clicked);
    if (!clicked) this.code?.element.scrollIntoView({block: 'nearest'});
    this.app.keep();
  };

  update() {
    const {overview, state} = this.app, profile = overview?.report.profile, kernel = profile?.kernels[this.place];
    this.code = undefined;
    if (!kernel) return fill(this.element, !overview ? this.app.waiting() : profile ? allKernels(this.app) : notice('This recording has no profile. warptape profile makes one.'));
    const time = kernel.total_ns !== undefined && `${duration(kernel.total_ns)} in ${counted(kernel.calls, 'call')}, ${share(kernel.total_ns, overview.report.totals.kernel_time_ns)} of kernel time`;
    const chart = rooflineChart([{roofline: kernel.roofline, name: overview.profiled[this.place]}]), listing = el('', el('p.note', 'Reading the code…'));
    fill(this.element,
      el('header.title', el('p.places', el('a', {href: linkTo({view: 'profile'})}, '← All kernels'), el('span.note', time)),
        el('h1', {title: kernel.name}, overview.profiled[this.place]), el('p.bottleneck', kernel.bottleneck ?? 'Nothing was measured that could tell.')),
      kernel.faults.length > 0 && el('ol.findings', kernel.faults.map((fault) => faultCard(fault, this.choose))),
      warnings([kernel.no_counters && `No counters: ${kernel.no_counters}.`, kernel.no_lines && `No source: ${kernel.no_lines}.`].filter(Boolean)),
      el('.pair', headlines(kernel), kernel.roofline && section('Roofline', rooflineText(kernel.roofline), el('.card', chart ?? el('p.note', 'No byte went to or from DRAM.')))),
      listing, measurements(kernel, state), everyCounter(kernel));
    this.showCode(listing).catch((error) => fill(listing, warnings([error.message])));
  }

  async showCode(listing) {
    if (!this.details.has(this.place)) this.details.set(this.place, source.kernel(this.place));
    const kernel = await this.details.get(this.place);
    if (!listing.isConnected) return;
    if (!kernel) return fill(listing, el('p.note', 'This file has the code of the costliest kernels only. warptape view has every kernel’s.'));
    this.code = kernel.instructions.length ? new Code(kernel, this.choose) : undefined;
    fill(listing,
      kernel.stalls && section('Stalls', `what warps were waiting for, in ${kernel.dense ? 'a replay' : 'the job’s own launches'}`, stallsCard(kernel, kernel.meanings)),
      this.code && section('Code', kernel.stalls && 'a stall shows at the instruction that waits, often after its cause', this.code.element));
    this.code?.select(this.line);
    if (this.line) this.code?.element.scrollIntoView({block: 'nearest'});
  }

  key({key}) {
    const step = {ArrowRight: 1, ArrowLeft: -1}[key], kernels = this.app.overview?.report.profile?.kernels ?? [];
    if (!(this.place >= 0) || document.activeElement.matches('.pane') || !(key === 'Escape' || kernels[this.place + step])) return false;
    location.hash = step ? linkToProfile(this.place + step) : linkTo({view: 'profile'});
    return true;
  }
}
