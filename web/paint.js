// Draws a timeline's scene on its canvas.
import {inkOf} from './bitmap.js';
import {colorOf} from './colors.js';
import {Cover, Extremes, greatestOf, leastOf} from './columns.js';
import {clamp} from './dom.js';
import {duration, measure, moment} from './format.js';
import {FLAVOR, isSeries} from './pieces.js';
import {GUTTER, Surface} from './surface.js';

export const RULER = 24;
const THIN = 2, LABELLED = 26, MAX_ARROWS = 150, FLAVORS = Object.keys(FLAVOR).length;

export class Painter extends Surface {
  x = (time) => GUTTER + (time - this.scene.from) * this.scale;
  snap = (time) => Math.round(clamp(this.x(time), GUTTER - 2, this.scene.width + 2) * this.ratio) / this.ratio;
  y = (row) => RULER + row.top - Math.round(this.scene.scroll);

  paint(scene) {
    const {width, height, theme} = scene;
    Object.assign(this, {scene, scale: (width - GUTTER) / (scene.to - scene.from), peaks: new Map()});
    this.begin(width, height, theme);
    const rows = scene.rows.filter((row) => this.y(row) < height && this.y(row) + row.height > RULER), ticks = this.ticks();
    for (const time of ticks.times) this.box(theme.grid, Math.round(this.x(time)), RULER, 1, height);
    const shades = scene.periods.flatMap((period) => this.shadeOf(period));
    for (const shade of shades) this.paintShade(shade);
    for (const layer of scene.layers) this.clipped(layer.from, layer.to, () => this.paintLayer(layer, rows));
    this.bitmap.drawOn(this.pen);
    for (const shade of shades) this.labelShade(shade);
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

  // Untraced time is no idle time, so it must not look empty. Nor must a stall.
  shadeOf({start, end, process, covers, color, label}) {
    const {scene, theme} = this, left = Math.max(this.x(start), GUTTER), right = Math.min(this.x(end), scene.width);
    const rows = right < left ? [] : scene.rows.filter((row) => row.process === process && covers(row));
    if (!rows.length) return [];
    const top = this.y(rows[0]), bottom = this.y(rows.at(-1)) + rows.at(-1).height;
    return {left, width: right - left, top, bottom, label, color: theme[color], instant: start === end};
  }

  paintShade({left, width, top, bottom, color, instant}) {
    this.box(color, left, top - 4, Math.max(width, 2), bottom - top + 8, instant ? 0.9 : 0.13);
  }

  // On a plate, since a scope often lies there.
  labelShade({left, width, top, bottom, label, color, instant}) {
    const room = instant ? 200 : width - 16, middle = Math.min(top + 10, (top + bottom) / 2), {text, taken} = this.fit(label, room);
    if (!taken) return;
    this.box(this.theme.panel, left + 4, middle - 7, taken + 8, 15, 0.9);
    this.write(color, text, left + 8, middle, room);
  }

  paintLayer({picture, from, to}, rows) {
    const {scene, scale} = this, column = (time) => Math.round(clamp(this.x(time), GUTTER, scene.width)) | 0;
    const axis = {origin: GUTTER, from: scene.from, scale, left: column(from), right: column(to)};
    for (const row of rows) {
      const pieces = row.track && picture.pieces.get(row.track.id);
      if (!pieces) continue;
      if (isSeries(row.track)) this.paintSeries(row, pieces, axis);
      else if (row.instants) this.paintInstants(row, pieces);
      else this.paintSpans(row, pieces, axis);
    }
  }

  paintInstants(row, pieces) {
    const {scene, theme} = this;
    for (const piece of pieces.all.filter(({start, end}) => start <= scene.to && end >= scene.from)) {
      this.box(this.isLit(piece) ? theme.accent : theme.line, this.snap(piece.start), this.y(row) + 3, 2, row.height - 6);
    }
  }

  paintSpans(row, pieces, axis) {
    const {scene, theme} = this, cover = new Cover(axis), found = scene.search ? inkOf(theme.accent) : 0;
    const inks = this.thinInks(row, pieces);
    for (const i of pieces.singlesIn(scene.from, scene.to, THIN / this.scale)) {
      this.paintSpan(row, pieces.at(i));
      inks[i] = 0;
    }
    cover.add(pieces, inks, found);
    cover.paint(this.bitmap, this.y(row) + 1, row.height - 2, found);
  }

  thinInks(row, pieces) {
    const {length, nameIds, flavors} = pieces, inks = new Int32Array(length), known = new Map();
    for (let i = 0; i < length; i++) {
      const look = (nameIds[i] * FLAVORS + flavors[i]) | 0;
      if (!known.has(look)) known.set(look, inkOf(this.thinColor(row, pieces.at(i))));
      inks[i] = known.get(look);
    }
    return inks;
  }

  isLit({name}) {
    return name.lower.includes(this.scene.search);
  }

  thinColor(row, piece) {
    const {scene, theme} = this;
    return !scene.search ? colorOf(theme, row.family, piece, true) : this.isLit(piece) ? theme.accent : theme.line;
  }

  paintSpan(row, piece) {
    const {theme, ratio} = this, y = this.y(row) + 1, height = row.height - 2, lit = this.isLit(piece);
    const left = this.snap(piece.start), width = this.snap(piece.end) - left;
    this.box(colorOf(theme, row.family, piece), left, y, width - (width > 3 ? 1 / ratio : 0), height, lit ? 1 : 0.2);
    if (width < LABELLED) return;
    const label = piece.flavor === FLAVOR.unfinished ? `${piece.name.brief} (never ended)` : piece.name.brief;
    this.write(lit ? theme.label : theme.muted, label, left + 5, y + height / 2, width - 8);
  }

  paintSeries(row, pieces, axis) {
    const {scene, theme} = this, {unit, id, type} = row.track, extremes = new Extremes(axis);
    extremes.add(pieces, row.holds ? scene.endOf(row.process) : pieces.ends.at(-1), row.lapses);
    if (type === 'memory') extremes.riseFromZero(pieces.starts[0]);
    const least = leastOf(extremes.lows), most = greatestOf(extremes.highs);
    if (least > most) return;
    this.peaks.set(row, `${least === most ? '' : 'up to '}${measure(most, unit)}`);
    // A measure keeps its scale at any zoom. A program's own counter may span many orders of magnitude.
    const whole = scene.whole?.pieces.get(id), peak = unit && whole ? greatestOf(whole.highs) : 0;
    const low = Math.min(least, 0), high = Math.max(most, peak, unit === '%' ? 100 : 0);
    extremes.paint(this.bitmap, this.y(row) + row.height - 1, low, (row.height - 3) / (high - low || 1), inkOf(theme.series[unit] ?? theme.accent));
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
    const {from, to, layers} = this.scene, all = [...layers.at(-1)?.picture.pieces ?? []], calls = new Map(), pairs = [];
    const ofType = (type) => all.filter(([id]) => rows.get(id)?.track.type === type).map(([, pieces]) => pieces);
    const keyOf = (piece) => rows.get(piece.track).process * 2 ** 32 + piece.link;
    const streams = ofType('stream');
    if (streams.reduce((sum, pieces) => sum + pieces.mergedIn(from, to), 0) > MAX_ARROWS) return [];
    for (const call of ofType('calls').flatMap((pieces) => pieces.linkedIn(from, to))) calls.set(keyOf(call), call);
    for (const work of streams.flatMap((pieces) => pieces.linkedIn(from, to))) {
      if (calls.has(keyOf(work))) pairs.push([calls.get(keyOf(work)), work]);
    }
    return pairs.length > MAX_ARROWS ? [] : pairs;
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
