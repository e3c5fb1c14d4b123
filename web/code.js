// A kernel's source beside its SASS, both shaded by samples.
import {el, hideTip, showTip} from './dom.js';
import {count, counted, share, words} from './format.js';
import {hashOf} from './colors.js';

const HUES = {
  long_scoreboard: 25, lg_throttle: 55, short_scoreboard: 318, mio_throttle: 345, barrier: 95, math_pipe_throttle: 195, wait: 225,
  branch_resolving: 285, selected: 150, not_selected: 130,
};
const ORIGINS = {
  local: 'read from this machine, not from the tape', changed: 'this machine’s file has changed since it was compiled; --source stores the text',
  missing: 'no text; --source stores it',
};

const colorOf = (reason) => `oklch(${reason === 'not_selected' ? 82 : 68}% ${reason in HUES ? 0.14 : 0.04} ${HUES[reason] ?? hashOf(reason) % 360})`;
export const baseName = (file) => file.slice(file.lastIndexOf('/') + 1);
export const lineKey = ({file, line}) => file && `${file}:${line}`;

const stack = (stalls) => Object.entries(stalls ?? {}).map(([reason, samples]) => el('span', {style: {flexGrow: samples, background: colorOf(reason)}}));

export function stallsCard({stalls}, meanings) {
  const reasons = Object.entries(stalls), whole = reasons.reduce((sum, [, samples]) => sum + samples, 0);
  return el('.card', el('.stacked', stack(stalls)),
    el('.legend', reasons.filter(([, samples], i) => !i || samples >= whole / 200).map(([reason, samples]) =>
      el('span', {title: meanings[reason] && `Waiting for ${meanings[reason]}`}, el('i', {style: {background: colorOf(reason)}}), `${words(reason)} `, el('b', share(samples, whole))))));
}

// What is worse than ideal, in a few words.
function excess({global_sectors: sectors, ideal_global_sectors: fewest, shared_wavefronts: fronts, ideal_shared_wavefronts: least, local_sectors: local, divergent_branches: divergent} = {}) {
  const times = (actual, ideal, noun) => ideal > 0 && actual >= 1.05 * ideal && `${Number((actual / ideal).toFixed(1))}× ${noun}`;
  return [times(sectors, fewest, 'sectors'), times(fronts, least, 'wavefronts'), local > 0 && 'local', divergent > 0 && 'diverges'].filter(Boolean).join(', ');
}

function tipLines({samples, stalls = {}, counts}, meanings) {
  const pair = (actual, ideal, noun) => actual > 0 && `${counted(actual, noun)}${ideal ? `, ideally ${count(ideal)}` : ''}`;
  return [
    samples !== undefined && el('b', counted(samples, 'sample')),
    ...Object.entries(stalls).slice(0, 5).map(([reason, part]) =>
      [el('i.swatch', {style: {background: colorOf(reason)}}), `${share(part, samples)} ${words(reason)}`, meanings[reason] && el('span.note', ` · ${meanings[reason]}`)]),
    ...(counts ? [
      `${counted(counts.executions, 'execution')} by warps${counts.executions && counts.active_threads ? `, with ${(counts.active_threads / counts.executions).toFixed(1)} threads active` : ''}`,
      pair(counts.global_sectors, counts.ideal_global_sectors, 'global sector'), pair(counts.shared_wavefronts, counts.ideal_shared_wavefronts, 'shared wavefront'),
      pair(counts.local_sectors, 0, 'local sector'), counts.divergent_branches > 0 && `diverged ${counted(counts.divergent_branches, 'time')}`,
    ] : []),
  ].filter(Boolean);
}

export class Code {
  rows = [];

  // `chosen` is told the key of the line that was clicked.
  constructor(kernel, chosen) {
    const whole = Object.values(kernel.stalls ?? {}).reduce((sum, samples) => sum + samples, 0);
    Object.assign(this, {kernel, chosen, whole});
    const source = kernel.lines.length > 0 && this.pane('source', this.sourceRows());
    this.element = el('.code', source, this.pane('sass', this.sassRows()));
  }

  pane(kind, rows) {
    return el(`.pane.${kind}`, {tabindex: 0, 'aria-label': kind === 'sass' ? 'SASS' : 'Source', onpointerleave: hideTip}, rows);
  }

  row(part, peak, place, text, key) {
    const {samples, stalls, counts} = part ?? {}, lines = () => tipLines(part, this.kernel.meanings);
    const row = el('.row', {onclick: key && (() => this.chosen(key, row)), onpointermove: (event) => (part && lines().length ? showTip(event, ...lines()) : hideTip())},
      el('span.share', samples ? share(samples, this.whole) : ''),
      el('span.reasons', el('span.stacked', {style: {width: `${samples ? Math.max((100 * samples) / peak, 4) : 0}%`}}, stack(stalls))),
      el('span.place', place), el(`span.text${counts?.executions === 0 || !part ? '.cold' : ''}`, text), el('span.excess', excess(counts)));
    if (samples) row.style.setProperty('--heat', `${(6 + (34 * samples) / peak).toFixed(1)}%`);
    this.rows.push({row, key, samples: samples ?? 0});
    return row;
  }

  sourceRows() {
    const {lines, files} = this.kernel, known = new Map(lines.map((line) => [lineKey(line), line]));
    const peak = lines.reduce((most, {samples = 0}) => Math.max(most, samples), 0);
    return files.map(({file, origin, lines: texts}) => [
      el('h4', {title: file}, baseName(file), ORIGINS[origin] && el('span.note', ORIGINS[origin])),
      texts.map(([line, text], i) => {
        const key = lineKey({file, line}), part = known.get(key);
        return [i > 0 && line > texts[i - 1][0] + 1 && el('.skip'), this.row(part, peak, String(line), text ?? '', part && key)];
      }),
    ]);
  }

  sassRows() {
    const {instructions, no_sass: why} = this.kernel, peak = instructions.reduce((most, {samples = 0}) => Math.max(most, samples), 0);
    return [el('h4', 'SASS', why && el('span.note', `offsets only: ${why}`)), instructions.map((instruction, i) => [
      instruction.callee !== instructions[i - 1]?.callee && el('h4', instruction.callee),
      this.row(instruction, peak, instruction.offset.toString(16).padStart(4, '0'), instruction.sass ?? '', lineKey(instruction)),
    ])];
  }

  // Each pane scrolls to the line's most sampled row, or without a line to its own. The one with `clicked` stays.
  select(key, clicked) {
    for (const each of this.rows) each.row.classList.toggle('chosen', Boolean(key) && each.key === key);
    for (const pane of this.element.children) {
      const rows = this.rows.filter((each) => each.row.parentNode === pane && (!key || each.key === key));
      if (!rows.length || pane.contains(clicked ?? null)) continue;
      const {row} = rows.reduce((best, each) => (each.samples > best.samples ? each : best));
      pane.scrollTop = row.offsetTop - pane.clientHeight / 2;
    }
  }
}
