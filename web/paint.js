// Draws a timeline's scene on its canvas.
import {colorOf} from './colors.js';
import {clamp} from './dom.js';
import {duration, measure, moment} from './format.js';
import {FLAVOR, isSeries} from './source.js';
import {GUTTER, Surface} from './surface.js';

export const RULER = 24;
const THIN = 2, LABELLED = 26, MAX_ARROWS = 150;

export class Painter extends Surface {
  x = (time) => GUTTER + (time - this.scene.from) * this.scale;
  y = (row) => RULER + row.top - Math.round(this.scene.scroll);

  paint(scene) {
    const {width, height, theme} = scene;
    Object.assign(this, {scene, scale: (width - GUTTER) / (scene.to - scene.from), peaks: new Map()});
    this.begin(width, height, theme);
    const rows = scene.rows.filter((row) => this.y(row) < height && this.y(row) + row.height > RULER), ticks = this.ticks();
    for (const time of ticks.times) this.box(theme.grid, Math.round(this.x(time)), RULER, 1, height);
    this.shadePeriods();
    for (const layer of scene.layers) this.clipped(layer.from, layer.to, () => this.paintLayer(layer, rows));
    this.clipped(scene.from, scene.to, () => this.paintOverlays());
    for (const row of rows) if (row.finding) this.clipped(scene.from, scene.to, () => this.paintFinding(row));
    this.box(theme.line, GUTTER - 1, 0, 1, height);
    for (const row of rows) this.paintLabel(row);
    this.paintRuler(ticks);
  }

  clipped(from, to, draw) {
    const {pen, scene} = this, left = Math.max(this.x(from), GUTTER), right = Math.min(this.x(to), scene.width);
    if (right <= left) return;
    pen.save();
    pen.beginPath();
    pen.rect(left, RULER, right - left, scene.height);
    pen.clip();
    draw();
    pen.restore();
  }

  ticks() {
    const {from, to} = this.scene, least = 125 / this.scale, power = 10 ** Math.floor(Math.log10(least));
    const step = Math.max(1, power * [1, 2, 5, 10].find((factor) => power * factor >= least));
    const first = Math.ceil(from / step), length = clamp(Math.floor(to / step) - first + 1, 0, 100);
    return {step, times: Array.from({length}, (_, i) => (first + i) * step)};
  }

  paintRuler({step, times}) {
    const {scene, theme} = this;
    this.box(theme.panel, 0, 0, scene.width, RULER);
    this.box(theme.line, 0, RULER - 1, scene.width, 1);
    this.box(theme.line, GUTTER - 1, 0, 1, RULER);
    this.font(11);
    for (const time of times) {
      const x = Math.round(this.x(time));
      this.box(theme.line, x, RULER - 16, 1, 16);
      this.write(theme.muted, time ? moment(time, step, times.at(-1)) : '0', x + 5, RULER - 12, 125);
    }
    this.write(theme.muted, 'Since the start', 12, RULER - 12, GUTTER);
    const shown = scene.height - RULER, part = shown / scene.contentHeight;
    if (part < 1) this.box(theme.muted, scene.width - 5, RULER + scene.scroll * part, 4, Math.max(shown * part, 12), 0.5);
  }

  paintLabel(row) {
    const {theme, scene} = this, y = this.y(row);
    if (row.heading) {
      this.box(theme.page, 0, y, scene.width, row.height);
      for (const edge of [y - 1, y + row.height - 1]) this.box(theme.line, 0, edge, scene.width, 1);
      this.font(12, 600);
      this.write(theme.muted, row.folded ? '▸' : '▾', 10, y + row.height / 2, 20);
      const taken = this.write(theme.text, row.heading, 24, y + row.height / 2, scene.width);
      this.font(11);
      this.write(theme.muted, row.detail, 34 + taken, y + row.height / 2, scene.width / 2);
      return;
    }
    const peak = this.peaks.get(row), middle = y + (peak === undefined ? row.height / 2 : 9);
    if (row.ruled) this.box(theme.grid, 0, y - 5, scene.width, 1);
    this.font(11);
    if (peak !== undefined) this.write(theme.muted, peak, 12, middle + 15, GUTTER - 26);
    const taken = row.newPart && row.part ? this.write(theme.muted, row.part, GUTTER - 9, middle, 70, 'right') : 0;
    this.font(12);
    if (row.first) this.write(theme.text, row.label, 12, middle, GUTTER - 26 - taken);
  }

  // Its message goes inside the bar, or else on the side that has more room.
  paintFinding(row) {
    const {theme, scene} = this, {start, end, message} = row.finding, y = this.y(row), middle = y + row.height / 2;
    const [left, right] = [start, end].map((time) => clamp(this.x(time), GUTTER, scene.width));
    const before = left - GUTTER, after = scene.width - right;
    this.font(11);
    if (end < scene.from || start > scene.to) {
      const text = end < scene.from ? `← ${duration(scene.from - end)} earlier` : `${duration(start - scene.to)} later →`;
      return this.write(theme.muted, text, left + (after ? 6 : -10), middle, 200, after ? 'left' : 'right');
    }
    this.box(theme.warn, left, y + 1, right - left, row.height - 2, 0.28);
    this.box(theme.warn, left, y + 1, 2, row.height - 2);
    if (right - left >= Math.max(before, after)) this.write(theme.text, message, left + 6, middle, right - left - 12);
    else if (after >= before) this.write(theme.text, message, right + 8, middle, after - 16);
    else this.write(theme.text, message, left - 8, middle, before - 16, 'right');
  }

  // Untraced time is no idle time, so it must not look empty.
  shadePeriods() {
    const {scene, theme} = this;
    for (const period of scene.periods) {
      const left = Math.max(this.x(period.start), GUTTER), right = Math.min(this.x(period.end), scene.width);
      const rows = right < left ? [] : scene.rows.filter((row) => row.process === period.process && period.covers(row));
      if (!rows.length) continue;
      const top = this.y(rows[0]) - 4, bottom = this.y(rows.at(-1)) + rows.at(-1).height + 4, color = theme[period.color];
      const instant = period.start === period.end;
      this.box(color, left, top, Math.max(right - left, 2), bottom - top, instant ? 0.9 : 0.13);
      this.write(color, period.label, left + 6, Math.min(top + 18, (top + bottom) / 2), instant ? 200 : right - left - 12);
    }
  }

  paintLayer({picture}, rows) {
    for (const row of rows) {
      const pieces = row.track && picture.pieces.get(row.track.id);
      if (!pieces) continue;
      if (isSeries(row.track)) this.paintSeries(row, pieces);
      else this.paintSpans(row, pieces);
    }
  }

  paintSpans(row, pieces) {
    const {scene, theme, ratio} = this, y = this.y(row) + 1, height = row.height - 2;
    const columns = Math.ceil(scene.width), cover = new Float32Array(columns), colors = new Array(columns);
    const snap = (x) => Math.round(clamp(x, GUTTER - 2, scene.width + 2) * ratio) / ratio;
    for (const piece of pieces) {
      if (piece.start > scene.to) break;
      if (piece.end < scene.from) continue;
      const left = this.x(piece.start), right = this.x(piece.end), lit = !scene.search || piece.name.lower.includes(scene.search);
      if (row.instants) {
        this.box(lit ? theme.accent : theme.line, snap(left), y + 2, 2, height - 4);
      } else if (piece.count === 1 && right - left >= THIN) {
        const from = snap(left), width = snap(right) - from, open = piece.flavor === FLAVOR.unfinished;
        this.box(colorOf(theme, row.family, piece), from, y, width - (width > 3 ? 1 / ratio : 0), height, lit ? 1 : 0.2);
        const label = open ? `${piece.name.brief} (never ended)` : piece.name.brief;
        if (width >= LABELLED) this.write(lit ? theme.label : theme.muted, label, from + 5, y + height / 2, width - 8);
      } else {
        const color = !lit ? theme.line : scene.search ? theme.accent : colorOf(theme, row.family, piece, true);
        const density = piece.end > piece.start ? Math.min(piece.busy / (piece.end - piece.start), 1) : 0;
        for (let x = Math.max(Math.floor(left), GUTTER); x <= right && x < columns; x++) {
          const part = density * (Math.min(right, x + 1) - Math.max(left, x));
          if (!colors[x] || (scene.search ? lit : part > cover[x])) colors[x] = color;
          cover[x] += part;
        }
      }
    }
    // What is too small to draw shows as how much of each column it fills, and more strongly where it stands alone.
    const strength = (x) => (colors[x] === theme.accent ? 1 : colors[x - 1] || colors[x + 1] ? 0.32 : 0.75);
    const filled = (x) => Math.max(Math.round(Math.min(cover[x], 1) * height), 2);
    this.columns(GUTTER, columns, (x) => colors[x] && [colors[x], y, height, strength(x)]);
    this.columns(GUTTER, columns, (x) => colors[x] && [colors[x], y + height - filled(x), filled(x), 1]);
  }

  // The least and the greatest value in each column. A value holds until the next.
  extremes(row, pieces) {
    const {scene} = this, columns = Math.ceil(scene.width), column = (time) => Math.floor(clamp(this.x(time), GUTTER - 1, columns));
    const lows = new Float64Array(columns + 1).fill(Infinity), highs = new Float64Array(columns + 1).fill(-Infinity);
    const cover = (from, to, low, high) => {
      for (let x = column(from), last = column(to); x <= last; x++) [lows[x], highs[x]] = [Math.min(lows[x], low), Math.max(highs[x], high)];
    };
    if (row.track.type === 'memory') cover(pieces[0].start, pieces[0].start, 0, 0);
    pieces.forEach((piece, i) => {
      cover(piece.start, piece.end, piece.low, piece.high);
      cover(piece.end, pieces[i + 1]?.start ?? (row.holds ? scene.endOf(row.process) : piece.end), piece.last, piece.last);
    });
    return {lows, highs, columns};
  }

  paintSeries(row, pieces) {
    const {scene, theme} = this, {unit, id} = row.track, {lows, highs, columns} = this.extremes(row, pieces);
    const least = Math.min(...lows.subarray(GUTTER, columns)), most = Math.max(...highs.subarray(GUTTER, columns));
    if (least > most) return;
    this.peaks.set(row, `${least === most ? '' : 'up to '}${measure(most, unit)}`);
    // A measure keeps its scale at any zoom. A program's own counter may span many orders of magnitude.
    const all = (unit && scene.whole?.pieces.get(id)) || [], low = Math.min(least, 0);
    const high = all.reduce((peak, piece) => Math.max(peak, piece.high), Math.max(most, unit === '%' ? 100 : 0));
    const bottom = Math.round(this.y(row)) + row.height - 1, color = theme.series[unit] ?? theme.accent;
    const y = (value) => bottom - Math.round(((value - low) / (high - low || 1)) * (row.height - 3));
    this.columns(GUTTER, columns, (x) => lows[x] <= highs[x] && [color, y(lows[x]), y(0) - y(lows[x]), 0.13]);
    this.columns(GUTTER, columns, (x) => lows[x] <= highs[x] && [color, y(highs[x]), y(lows[x]) - y(highs[x]) + 1, 1]);
  }

  paintOverlays() {
    const {pen, scene, theme} = this, rows = new Map(scene.rows.map((row) => [row.track?.id, row]));
    for (const [call, work] of scene.arrows ? this.launchesInView(rows) : []) this.arrow(rows, call, work, scene.search ? theme.line : theme.muted, 0.75);
    const {selected, marquee} = scene, row = selected && rows.get(selected.track);
    if (row) {
      const left = Math.max(this.x(selected.start), GUTTER - 4), right = Math.min(this.x(selected.end), scene.width + 4);
      Object.assign(pen, {strokeStyle: theme.text, lineWidth: 2});
      if (right >= left) pen.strokeRect(left, this.y(row) + 1, Math.max(right - left, 2), row.height - 2);
      for (const other of selected.links ?? []) {
        this.arrow(rows, ...(row.track.type === 'calls' ? [selected, other] : [other, selected]), theme.text, 1.4);
      }
    }
    if (marquee) this.box(theme.accent, this.x(marquee[0]), RULER, (marquee[1] - marquee[0]) * this.scale, scene.height, 0.16);
  }

  // None where so many are in view that their arrows would hide them.
  launchesInView(rows) {
    const {scene} = this, calls = new Map(), pairs = [];
    let merged = 0;
    for (const type of ['calls', 'stream']) {
      for (const [id, pieces] of scene.layers.at(-1)?.picture.pieces ?? []) {
        if (rows.get(id)?.track.type !== type) continue;
        for (const piece of pieces) {
          if (piece.start > scene.to) break;
          if (piece.end < scene.from) continue;
          if (piece.count > 1 && type === 'stream' && (merged += piece.count) > MAX_ARROWS) return [];
          const key = rows.get(id).process * 2 ** 32 + piece.link;
          if (piece.link && type === 'calls') calls.set(key, piece);
          else if (piece.link && calls.has(key) && pairs.push([calls.get(key), piece]) > MAX_ARROWS) return [];
        }
      }
    }
    return pairs;
  }

  arrow(rows, call, work, color, weight) {
    const {pen, scene} = this, from = rows.get(call.track), to = rows.get(work.track);
    if (!from || !to) return;
    const x = (time) => clamp(this.x(time), -scene.width, 2 * scene.width);
    const [x0, y0, x1, y1] = [x(Math.min((call.start + call.end) / 2, work.start)), this.y(from) + from.height - 1, x(work.start) + 1, this.y(to) + 1];
    Object.assign(pen, {strokeStyle: color, fillStyle: color, lineWidth: weight});
    pen.beginPath();
    pen.moveTo(x0, y0);
    pen.bezierCurveTo(x0, y0 + (y1 - y0) * 0.7, x1, y0 + (y1 - y0) * 0.1, x1, y1 - 3);
    pen.stroke();
    pen.beginPath();
    for (const [dx, dy] of [[0, 0], [-2.6, -4.5], [2.6, -4.5]]) pen.lineTo(x1 + dx * weight, y1 + dy * weight);
    pen.fill();
  }
}
