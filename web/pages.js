// The pages that are mostly a timeline or a text: memory, ranks and the post-mortem.
import {el, fill, notice, prose, section} from './dom.js';
import {bytes, count, duration, processName, sentence, words} from './format.js';
import {linkToPeriod} from './link.js';
import {isTrouble} from './periods.js';
import {table} from './table.js';
import {Timeline} from './timeline.js';

// A table from the report, above some of the tracks.
class Annotated extends Timeline {
  constructor(app, options, summarize) {
    super(app, options);
    Object.assign(this, {summarize, summary: el('.summary')});
    this.element.prepend(this.summary);
  }

  update() {
    super.update();
    fill(this.summary, this.app.overview && this.summarize(this.app.overview.report, this.app.state));
  }
}

function memoryTable({memory, framework_memory: framework = []}) {
  const pools = [
    ...memory.filter((pool) => pool.peak_bytes).map((pool) => ({...pool, name: pool.device === undefined ? `${sentence(pool.kind)} memory` : `GPU ${pool.device}, allocated`})),
    ...framework.flatMap((pool) => ['allocated', 'reserved'].map((part) =>
      ({name: `GPU ${pool.device}, ${part} by ${pool.framework} in ${processName(pool).toLowerCase()}`, peak_bytes: pool[`peak_${part}_bytes`]}))),
  ];
  return pools.length > 0 && table([
    {title: 'Memory', kind: 'name', cell: ({name}) => name},
    {title: 'Peak', cell: (pool) => `${pool.lower_bound ? '≥ ' : ''}${bytes(pool.peak_bytes)}`},
    {title: 'Allocations', cell: (pool) => count(pool.allocations)},
    {title: 'Allocated in all', cell: (pool) => bytes(pool.allocated_bytes)},
    {title: 'Frees', cell: (pool) => count(pool.frees)},
  ], pools);
}

export const memoryPage = (app) =>
  new Annotated(app, {shows: ({unit}) => unit === 'bytes', seriesHeight: 104, events: false}, memoryTable);

function clockOf({clock_offset_ns: offset, clock_error_ns: error}, oneHost) {
  if (offset === undefined) return oneHost ? 'one host' : 'not aligned';
  return offset || error ? `${offset > 0 ? '+' : ''}${duration(offset)} ± ${duration(error)}` : 'reference';
}

// The report splits time by GPU, which is a rank's own if it has one and shares it with no other.
function timeOf(place, devices, tracks) {
  const streams = tracks.filter(({type}) => type === 'stream'), own = streams.find(({process}) => process === place);
  const alone = own && streams.every(({process, device}) => (process === place) === (device === own.device));
  return alone ? devices.find(({device}) => device === own.device)?.time : undefined;
}

function timeColumns(timeOfRank) {
  const parts = [
    ['Compute', 'busy', (time) => time.compute_ns],
    ['Exposed communication', 'idle3', (time) => time.communication_ns - time.overlap_ns],
    ['Idle', 'idle6', (time) => time.idle_ns],
  ];
  const figure = (process, part) => (timeOfRank(process)?.idle_ns === undefined ? undefined : part(timeOfRank(process)));
  return [
    {title: 'GPU time', kind: 'picture', cell: (process) =>
      el('.stacked.small', parts.map(([title, kind, part]) => el(`span.${kind}`, {title, style: {flexGrow: figure(process, part) ?? 0}})))},
    ...parts.map(([title, kind, part]) => ({title: [el(`i.swatch.${kind}`), title], cell: (process) => duration(figure(process, part))})),
  ];
}

function ranksTable({processes, devices, steps = []}, {tracks}) {
  const stepOf = ({pid, rank}) => steps.find((step) => step.pid === pid && step.rank === rank);
  const oneHost = processes.every(({host}) => host !== undefined && host === processes[0].host);
  return table([
    {title: 'Rank', kind: 'name', cell: (process) => [processName(process), el('span.note', process.host), !process.complete && el('span.note', 'incomplete')]},
    ...timeColumns((process) => timeOf(processes.indexOf(process), devices, tracks)),
    {title: 'Kernel time', cell: (process) => duration(process.kernel_time_ns)},
    {title: 'Typical step', cell: (process) => duration(stepOf(process)?.typical_ns)},
    {title: 'Longest step', cell: (process) => duration(stepOf(process)?.max_ns)},
    {title: 'Clock, shifted by', cell: (process) => clockOf(process, oneHost)},
  ], processes);
}

const isOfRanks = ({type, level}) =>
  ['stream', 'collectives', 'coarse_work', 'summaries'].includes(type) || (type === 'scopes' && level === 0);

export const ranksPage = (app) => new Annotated(app, {shows: isOfRanks, summed: false}, ranksTable);

const END_NS = 5e9;

// The page of `warptape last`. Each of its sections has a heading, then two spaces and a note.
export function postmortemPage({overview: {last, last_page: page}, state}) {
  if (!last) return notice(page);
  const sections = page.trimEnd().split(/\n\n(?=\S)/).slice(1).map((text) => {
    const [first, ...lines] = text.split('\n'), [title, ...note] = first.split('  ');
    return section(title, note.join(' '), lines.length > 0 && el('pre.card', lines.map((line) => line.replace(/^ {2}/, '')).join('\n')));
  });
  const length = Math.min(END_NS, state.to - state.from);
  return [
    el(isTrouble(last) ? '.card.verdict.trouble' : '.card.verdict', el('h1', sentence(words(last.verdict))),
      el('p', last.headline), last.advice && el('p.note', prose(last.advice)),
      el('p.places', el('a', {href: linkToPeriod(state.to - length, length)}, 'Show the end in the timeline'))),
    sections,
  ];
}
