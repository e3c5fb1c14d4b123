// The first page: what is wrong, what is missing, and where the time went.
import {lineKey} from './code.js';
import {el, facts, prose, section} from './dom.js';
import {bytes, count, counted, duration, processName, sentence, share, stakeOf, words} from './format.js';
import {kernelColumns, kernelsOf, launchedTable} from './kernels.js';
import {linkTo, linkToPeriod, linkToProfile} from './link.js';
import {isTrouble, linkToItem} from './periods.js';
import {bottlenecks} from './profile.js';
import {source} from './source.js';
import {table} from './table.js';

const LISTED = 8;
const IDLE_CAUSES = {
  host_late_ns: 'host was late', host_sync_ns: 'host in a synchronization', host_copy_ns: 'host in a copy',
  other_stream_ns: 'waiting on another stream', queued_ns: 'between queued work', warm_up_ns: 'warm-up', unknown_ns: 'cause unknown',
};

const few = (items) => (items.length > LISTED ? [...items.slice(0, LISTED), `And ${count(items.length - LISTED)} more.`] : items);

function heading({report}, state) {
  const [run] = report.runs, gpus = [...new Set(report.devices.map(({name}) => name).filter(Boolean))].join(', ');
  const ending = run?.signal !== undefined ? `signal ${run.signal}` : run?.exit_status !== undefined && `exit status ${run.exit_status}`;
  const filters = Object.entries(report.filter).map(([name, value]) => `${words(name)} ${name.endsWith('_ns') ? duration(value) : value}`);
  const parts = [
    state.origin_ms > 0 && `${new Date(state.origin_ms).toISOString().slice(0, 19).replace('T', ' ')} UTC`,
    duration(state.to - state.from), report.runs.length > 1 && counted(report.runs.length, 'run'), counted(report.processes.length, 'process'),
    gpus && `${report.devices.length > 1 ? `${report.devices.length} × ` : ''}${gpus}`, report.runs.length === 1 && ending,
    filters.length > 0 && `only ${filters.join(', ')}`,
  ];
  // The command goes without the folders of its absolute paths.
  return el('header.title', el('h1', {title: run?.command}, run?.command?.replace(/(?<=^| )\/\S*\/(?=\S)/g, '') ?? state.title), el('p.note', parts.filter(Boolean).join('  ·  ')));
}

const tile = (name, value, note) => el('.tile', el('.note', name), el('b', value), el('.note', note));

// Of several GPUs the mean: the time in which any was busy would hide how idle each is.
function busyTile(devices, scope) {
  const timed = devices.filter(({time}) => time.idle_ns !== undefined), sum = (part) => timed.reduce((ns, device) => ns + part(device), 0);
  const busy = sum(({time}) => time.busy_ns), idle = sum(({time}) => time.idle_ns), warmUp = sum((device) => device.idle_causes?.warm_up_ns ?? 0);
  const note = timed.length > 1 ? `the mean of ${timed.length} GPUs` : `${duration(idle)} idle${warmUp > idle / 10 ? `, ${duration(warmUp)} in warm-up` : ''}`;
  return timed.length > 0 && tile(`GPU busy${scope}`, share(busy, busy + idle), note);
}

function tiles({totals, devices, steps = [], memory, watch, complete}) {
  const peak = memory.filter((pool) => pool.kind === 'device' && pool.peak_bytes).sort((a, b) => b.peak_bytes - a.peak_bytes)[0];
  const scope = watch?.windows ? ', in windows' : '';
  return el('.tiles', busyTile(devices, scope),
    totals.kernels !== undefined && tile(`Kernel time${scope}`, duration(totals.kernel_time_ns), counted(totals.kernels, 'kernel')),
    watch?.launches !== undefined && tile('Launches', count(watch.launches), watch.rate?.mean_per_second && `${count(Math.round(watch.rate.mean_per_second))} a second`),
    steps.length > 0 && tile('Typical step', duration(steps[0].typical_ns), counted(steps[0].count, 'step')),
    peak && tile('Peak GPU memory', `${peak.lower_bound ? '≥ ' : ''}${bytes(peak.peak_bytes)}`, counted(peak.allocations, 'allocation')),
    tile('Tape', complete ? 'Complete' : 'Incomplete', totals.lost ? `${counted(totals.lost, 'record')} lost` : complete ? 'nothing lost' : 'see below'));
}

function finding(found, place, state, profile) {
  const profiled = profile?.kernels.findIndex(({name}) => name === found.kernel);
  const stake = stakeOf(found);
  const places = [
    found.scope && ['scope', found.scope], found.operator && ['operator', found.operator], found.module && ['module', found.module],
    found.file && ['line', `${found.file}:${found.line ?? '?'}`], found.rank !== undefined && ['rank', found.rank],
  ];
  return el('li.finding',
    el('.stake', el('b', stake || `#${place + 1}`), stake && el('.note', found.estimate ? 'at stake, estimated' : 'at stake')),
    el('', el('h3', found.message), el('p.evidence', found.evidence?.join(' ')),
      found.remedy && el('p.remedy', el('b', 'Remedy  '), prose(found.remedy)),
      el('p.places', places.filter(Boolean).map(([name, value]) => el('span.chip', el('span.note', name), String(value))),
        found.start_ns !== undefined && el('a', {href: linkToItem(state, found)}, 'Show in the timeline'),
        profiled >= 0 && el('a', {href: linkToProfile(profiled, lineKey(found))}, 'Show the profile'),
        found.kernel && el('a', {href: linkTo({view: 'kernels', kernel: found.kernel})}, 'Show the kernel'))));
}

function findings({findings: all, more_findings: more = [], filter, totals, profile}, state) {
  const items = [...all, ...more].map((found, place) => finding(found, place, state, profile)), lesser = items.splice(all.length);
  const unsought = ['name', 'scope', 'module', 'operator', 'line', 'device'].some((name) => name in filter);
  const none = unsought ? 'Not looked for under this filter.' : totals.kernels ? 'Nothing found that is worth fixing in the work that was timed.' : 'None. Most need the GPU’s own times, and no kernel was timed.';
  return section('Findings', all.length > 1 && 'by the time at stake',
    all.length ? el('ol.findings', items) : el('p.card.note', none),
    lesser.length > 0 && el('details.lesser', el('summary', `${count(lesser.length)} more`), el('ol.findings', lesser)));
}

function missing(report, state) {
  const open = report.processes.filter(({complete}) => !complete).map((process) => `${processName(process)} ${
    process.damaged ? 'has a damaged tape' : process.ending === 'vanished' ? 'vanished without closing its tape' : 'has no end: it still runs, or lost its writer too'}.`);
  const untraced = report.untraced.filter(({reason}) => reason !== 'watch').map((gap) => [
    el('a', {href: linkToItem(state, gap)}, `${duration(gap.duration_ns)} at ${duration(gap.start_ns)}`),
    ` was not traced${gap.interruption ? '' : ', as asked'}: ${words(gap.reason)}.`]);
  const lines = [
    open, report.losses.map((loss) => `${counted(loss.count, 'record')} lost: ${words(loss.reason)}.`), untraced,
    report.unfinished_calls.map((call) => `${call.name} never returned, on thread ${call.thread} of process ${call.pid}.`),
    report.notes.map(({message}) => message), report.problems,
  ].flatMap(few);
  return lines.length > 0 && section('What is missing', null, el('ul.card.warning', lines.map((line) => el('li', line))));
}

function gpuTime({devices, idle_gaps: gaps, watch}) {
  const rows = devices.filter(({time}) => time.idle_ns !== undefined).map(({device, time, idle_causes: causes}) => {
    const idle = causes ? Object.entries(IDLE_CAUSES).map(([key, label], i) => [`idle${i}`, label, causes[key]]) : [['idle6', 'idle', time.idle_ns]];
    const parts = [['busy', 'busy', time.busy_ns], ...idle].filter(([, , ns]) => ns);
    return el('.usage', el('b', `GPU ${device ?? '?'}`),
      el('', el('.stacked', parts.map(([kind, label, ns]) => el(`span.${kind}`, {title: label, style: {flexGrow: ns / time.span_ns * 1000}}))),
        el('.legend', parts.map(([kind, label, ns]) => el('span', el(`i.${kind}`), `${label} `, el('b', duration(ns)))))));
  });
  const links = gaps.map((gap) => el('a', {href: linkToPeriod(gap.start_ns, gap.duration_ns)}, `${duration(gap.duration_ns)} at ${duration(gap.start_ns)}`));
  return rows.length > 0 && section('GPU time', `busy, or idle and why, from its first work to its last${watch?.windows ? ', in the windows only' : ''}`,
    el('.card', few(rows), links.length > 0 && el('p.places', el('span.note', devices.length > 1 ? 'Longest with all idle' : 'Longest idle'), links)));
}

function topKernels(overview) {
  const columns = kernelColumns(overview.report.totals.kernel_time_ns).filter(({title}) => !['Min', 'Max', 'Occupancy'].includes(title));
  columns[0] = {...columns[0], cell: ({brief, name}) => el('a.quiet', {title: name, href: linkTo({view: 'kernels', kernel: name})}, brief)};
  return overview.kernels.length > 0 && section('Kernels', `the costliest of ${count(overview.kernel_names)}`, table(columns, kernelsOf(overview).slice(0, LISTED)));
}

function steps({steps: all = []}, state) {
  const figure = (title, key) => ({title, cell: (step) => duration(step[key])});
  return all.length > 0 && section('Steps', 'as the host saw them', table([
    {title: 'Step', kind: 'name', cell: (step) => `${step.name ?? step.scope ?? `graph ${step.graph}`}${all.length > 1 ? ` · ${processName(step)}` : ''}`},
    {title: 'Count', cell: (step) => count(step.count)}, figure('Typical', 'typical_ns'), figure('Mean', 'mean_ns'), figure('Min', 'min_ns'),
    {title: 'Max', cell: (step) => (step.slowest_start_ns === undefined ? duration(step.max_ns)
      : el('a', {href: linkToItem(state, step, step.slowest_start_ns, step.max_ns)}, duration(step.max_ns)))},
  ], all.slice(0, 2 * LISTED)));
}

function watched(overview, state) {
  const {kernels = [], windows = [], incidents = []} = overview.report.watch ?? {};
  const when = (item, start, length) => el('a', {href: linkToItem(state, item, start, length)}, duration(start));
  return [
    incidents.length > 0 && section('Incidents', 'the latest', table([
      {title: 'Cause', kind: 'name', cell: (incident) => [sentence(words(incident.cause)), incident.function, incident.error].filter(Boolean).join(' · ')},
      {title: 'In', cell: processName}, {title: 'At', cell: (incident) => when(incident, incident.since_ns ?? incident.time_ns, 1e9)},
    ], incidents.slice(-LISTED))),
    windows.length > 0 && section('Windows', 'only these have the GPU’s own times', table([
      {title: 'Window', kind: 'name', cell: ({number, reason}) => `${number}: ${reason}`},
      {title: 'At', cell: (window) => when(window, window.start_ns, window.duration_ns)}, {title: 'For', cell: (window) => duration(window.duration_ns)},
      {title: 'Kernels', cell: (window) => count(window.kernel_count)}, {title: 'Busy', cell: (window) => share(window.busy_ns, window.span_ns)},
    ], windows.slice(-LISTED))),
    kernels.length > 0 && section('Launches', 'over the whole job', launchedTable(overview, LISTED)),
  ];
}

function monitored({devices, monitor, watch}) {
  const mean = (title, key, show) => ({title, cell: ({telemetry}) => (telemetry[key] ? show(telemetry[key].mean) : '')});
  const percent = (value) => `${value}%`, sampled = monitor?.start_ns === undefined ? [] : devices.filter(({telemetry}) => telemetry);
  const events = [...monitor?.events ?? [], ...(watch?.xids ?? []).map((xid) => ({...xid, event: `Xid ${xid.xid}`}))].sort((a, b) => a.time_ns - b.time_ns);
  return [
    events.length > 0 && section('GPU events', 'the latest', table([
      {title: 'Event', kind: 'name', cell: ({device, event}) => `GPU ${device ?? '?'}: ${event}`},
      {title: 'At', cell: ({time_ns: time}) => el('a', {href: linkToPeriod(time, 1e9)}, duration(time))},
    ], events.slice(-LISTED))),
    sampled.length > 0 && section('GPUs', 'means of the samples, which the timeline has', table([
      {title: 'GPU', kind: 'name', cell: ({device, name}) => `${device}: ${name ?? '?'}`},
      mean('Utilization', 'utilization_percent', percent), mean('SMs', 'sm_activity_percent', percent), mean('Tensor', 'tensor_activity_percent', percent),
      mean('Memory', 'memory_used_bytes', bytes), mean('Power', 'power_mw', (mw) => `${Math.round(mw / 1000)} W`), mean('Temperature', 'temperature_c', (c) => `${c} °C`),
    ], sampled)),
  ];
}

function aboutFile({whole}, overview, state) {
  const merged = whole.cells > 0, left = overview.kernel_names - overview.kernels.length;
  return section('About this file', null, el('.card', facts([
    ['Timeline', merged ? `The recording’s ${count(state.rows)} events do not fit. Those shorter than ${duration((whole.to - whole.from) / whole.cells)} are merged with their neighbours.`
      : 'Every event is here, with its name and times.'],
    ['Left out', `Each event’s other details, such as its launch shape and origin${left > 0 ? `; the ${count(left)} cheapest kernel names` : ''}. warptape view shows the recording itself, and report --json has every figure.`],
  ])));
}

export function overviewPage(app) {
  const {overview, state} = app, {report, last} = overview;
  return [
    heading(overview, state),
    isTrouble(last) && el('p.card.trouble', el('b', `${sentence(words(last.verdict))}  `), `${last.headline} `, el('a', {href: linkTo({view: 'postmortem'})}, 'Post-mortem')),
    tiles(report), (report.monitor?.start_ns === undefined || report.totals.launches > 0) && findings(report, state), missing(report, state),
    report.profile && bottlenecks(overview, LISTED), gpuTime(report), topKernels(overview), steps(report, state), watched(overview, state), monitored(report),
    !source.live && aboutFile(app, overview, state),
    el('details', el('summary', 'The whole report, as text'), el('pre.card', overview.report_page)),
  ];
}
