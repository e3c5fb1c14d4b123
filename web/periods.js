// What the report knows of a process's time, to be shaded behind its rows.
import {sentence, words} from './format.js';
import {isSeries} from './pieces.js';

const onGpu = (row) => row.track?.type === 'stream';
const ofEvents = (row) => row.track && !isSeries(row.track);

export function periodsOf(state, report) {
  const periods = [];
  const add = ({pid}, start, end, label, color, covers) => state.processes.forEach((process, place) => {
    if (process.pid === pid) periods.push({process: place, start: start + process.shift, end: end + process.shift, label, color, covers});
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
  return periods;
}

// On the reference host's clock, as the timeline is.
export function periodOfFinding(state, {pid, rank, start_ns: start, duration_ns: length = 0}) {
  const shift = state.processes.find((process) => process.pid === pid && process.rank === rank)?.shift ?? 0;
  return start === undefined ? undefined : {start: start + shift, end: start + shift + length};
}

export const placedFindings = (state, {findings}) =>
  findings.map((finding) => ({...finding, ...periodOfFinding(state, finding)})).filter(({start}) => start !== undefined);
