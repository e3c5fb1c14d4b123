// What the report and the post-mortem say of a process's time, for the timeline to show.
import {sentence, words} from './format.js';
import {linkToPeriod} from './link.js';
import {isSeries} from './pieces.js';

const onGpu = (row) => row.track?.type === 'stream';
const ofEvents = (row) => row.track && !isSeries(row.track);
// Ranks in containers of their own often have one pid.
const isOf = (item, {pid, rank}) => item.pid === pid && (item.rank ?? rank) === rank;
const shiftOf = (state, item) => state.processes.find((process) => isOf(item, process))?.shift ?? 0;

export const isTrouble = (last) => last !== undefined && !['exited', 'running', 'unknown'].includes(last.verdict);

export function periodsOf(state, report) {
  const periods = [];
  const add = (item, start, end, label, color, covers) => state.processes.forEach((process, place) => {
    if (isOf(item, process)) periods.push({process: place, start: start + process.shift, end: end + process.shift, label, color, covers});
  });
  for (const gap of report.untraced ?? []) {
    const planned = gap.reason === 'watch' || gap.reason === 'api';
    add(gap, gap.start_ns, gap.start_ns + gap.duration_ns, planned ? 'GPU work not traced' : `Not traced: ${words(gap.reason)}`,
        'muted', planned ? onGpu : ofEvents);
  }
  for (const incident of report.watch?.incidents ?? []) {
    const stall = incident.cause === 'stall', start = stall ? incident.since_ns ?? incident.time_ns : incident.time_ns;
    const end = stall ? incident.ended_ns ?? state.to : start;
    add(incident, start, end, sentence(words(incident.cause)), incident.cause === 'snapshot' ? 'muted' : 'bad', (row) => row.track);
  }
  // A gauge holds its last value, also while its GPU gives none.
  (report.monitor?.events ?? []).forEach(({device, event, time_ns: start}, place, events) => {
    if (event !== 'lost' && event !== 'hung') return;
    const end = events.slice(place + 1).find((later) => later.device === device)?.time_ns;
    for (const process of report.processes.filter((each) => each.start_ns <= start && start <= (each.end_ns ?? start))) {
      add(process, start, Math.min(end ?? state.to, process.end_ns ?? state.to), `GPU ${event}: not measured`, 'bad', ({track}) => track?.type === 'gauge' && track.device === device);
    }
  });
  state.processes.forEach(({holds = [], shift}, process) => {
    for (const [start, end, still] of holds) {
      const label = still ? 'Held to measure' : 'Slowed to measure';
      periods.push({process, start: start + shift, end: end + shift, label, color: 'warn', covers: (row) => row.track});
    }
  });
  // A watched call is a row only once it returns.
  for (const call of report.watch ? report.unfinished_calls : []) {
    add(call, call.start_ns, state.to, `${call.name} (never returned)`, 'bad', ({track}) => track?.type === 'calls' && track.thread === call.thread);
  }
  return periods;
}

// The report's times are on the clock of the process that `item` names, and the timeline's on the reference host's.
export const linkToItem = (state, item, start = item.start_ns, length = item.duration_ns ?? 0) => linkToPeriod(start + shiftOf(state, item), length);

export const placedFindings = (state, {findings}) => findings.filter((finding) => finding.start_ns !== undefined).map((finding) => {
  const start = finding.start_ns + shiftOf(state, finding);
  return {...finding, start, end: start + (finding.duration_ns ?? 0)};
});
