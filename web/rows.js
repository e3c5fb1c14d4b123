// Arranges tracks into the timeline's rows.
import {processName, sentence, stakeOf, words} from './format.js';
import {isSeries} from './pieces.js';

const thread = (track) => (track.name ? `${track.name} · ${track.thread}` : `Thread ${track.thread ?? ''}`);
const gpu = (track) => `GPU ${track.device ?? '?'}`;

// In their order. Tracks with one `block` share a label, and `part` tells them apart.
const TYPES = {
  coarse_scopes: {tier: 0, family: 'scope', block: () => 'Scopes', height: 26},
  coarse_calls: {tier: 0, family: 'call', block: () => 'Calls', height: 26},
  coarse_work: {tier: 0, family: 'work', block: () => 'GPU work', height: 44},
  scopes: {tier: 1, family: 'scope', block: thread, part: 'scopes'},
  spans: {tier: 1, family: 'scope', block: thread, part: 'spans'},
  marks: {tier: 1, family: 'scope', block: thread, part: 'marks', instants: true, height: 16},
  calls: {tier: 1, family: 'call', block: thread, part: 'calls'},
  collectives: {tier: 1, family: 'work', block: thread, part: 'NCCL', instants: true, height: 16},
  summaries: {tier: 2, family: 'call', block: () => 'Summed by second', part: (track) => (track.level ? 'calls' : 'scopes')},
  stream: {tier: 3, family: 'work', block: (track) => `${gpu(track)} · stream ${track.level ?? '?'}`, height: 28},
  unified: {tier: 3, family: 'work', block: (track) => `${gpu(track)} · unified memory`},
  counter: {tier: 4, block: (track) => track.name.replace(/^(\w+)\.(allocated|reserved)_bytes:(\d+)$/, '$1 $2 · device $3'), holds: true},
  sampled: {tier: 3, block: (track) => `${gpu(track)} · ${track.name}`, part: 'PM', lapses: true},
  gauge: {tier: 5, block: (track) => `${gpu(track)} · ${track.name}`},
  cpu: {tier: 6, block: () => 'Process · CPU'},
  rss: {tier: 6, block: () => 'Process · resident memory'},
  memory: {tier: 7, holds: true,
           block: (track) => (track.device === undefined ? `${sentence(track.name)} memory` : `${gpu(track)} · allocated`)},
};
const ORDER = Object.keys(TYPES);
const HEADING_HEIGHT = 28, SPAN_HEIGHT = 20, BLOCK_GAP = 4, ARROW_GAP = 18;

export const labelOf = (track) => TYPES[track.type].block(track);
export const isCoarse = (track) => track.type.startsWith('coarse');

function compare(a, b) {
  const owner = (track) => track.thread ?? track.device ?? (track.type === 'memory' ? 1e9 : 0);
  return (a.process ?? 1e9) - (b.process ?? 1e9) || TYPES[a.type].tier - TYPES[b.type].tier || owner(a) - owner(b) ||
    ORDER.indexOf(a.type) - ORDER.indexOf(b.type) || a.level - b.level || (a.name ?? '').localeCompare(b.name ?? '');
}

function headingOf(process) {
  if (!process) return {heading: 'Memory', detail: 'allocated by all processes together'};
  const pid = process.rank !== undefined && process.pid !== undefined && `process ${process.pid}`;
  return {heading: processName(process), detail: process.untimed ? 'a later run of the program: only its samples count, at that run’s own time' : [pid, process.host].filter(Boolean).join(' on ')};
}

function findingRows(findings, folded) {
  if (!findings.length) return [];
  const heading = {group: 'findings', top: 0, height: HEADING_HEIGHT, folded, heading: 'Findings', detail: 'one instance of each, and what all of them put at stake'};
  return [heading, ...(folded ? [] : findings).map((finding, i) => ({
    finding, label: sentence(words(finding.rule)), part: stakeOf(finding), first: true, newPart: true,
    top: HEADING_HEIGHT + BLOCK_GAP + i * SPAN_HEIGHT, height: SPAN_HEIGHT,
  }))];
}

// Each row has `top` and `height`, and one of `heading`, `finding` and `track`. A heading folds its `group`.
export function arrange(tracks, processes, {folded, seriesHeight, findings}) {
  const rows = findingRows(findings, folded.has('findings')), last = rows.at(-1);
  let top = last ? last.top + last.height + (last.finding ? BLOCK_GAP : 0) : 0, previous = {process: null};
  for (const track of [...tracks].sort(compare)) {
    const type = TYPES[track.type], {process} = track, label = type.block(track);
    if (process !== previous.process) {
      if (previous.track) top += BLOCK_GAP;
      previous = {process, group: process, top, height: HEADING_HEIGHT, folded: folded.has(process), ...headingOf(processes[process])};
      rows.push(previous);
      top += HEADING_HEIGHT;
    }
    if (folded.has(process)) continue;
    const first = label !== previous.label, part = typeof type.part === 'function' ? type.part(track) : type.part;
    if (first) top += previous.track ? 2 * BLOCK_GAP : BLOCK_GAP;
    if (track.type === 'stream' && previous.track?.type === 'calls') top += ARROW_GAP;
    const height = isSeries(track) ? seriesHeight : type.height ?? SPAN_HEIGHT;
    previous = {...type, track, process, label, first, part, newPart: first || part !== previous.part, top, height,
                ruled: first && Boolean(previous.track)};
    rows.push(previous);
    top += height;
  }
  return {rows, height: top + 2 * BLOCK_GAP};
}
