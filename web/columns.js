// What is finer than a pixel, gathered by columns. These loops are most of a frame's time, so they touch nothing but
// typed arrays.
//
// An axis has the `from` at its `origin` and the `scale` in pixels a nanosecond, and columns from `left` until `right`.
import {faded} from './bitmap.js';

const firstColumn = (x, left, right) => Math.min(Math.max(x, left), right) | 0;
const lastColumn = (x, right) => Math.max(Math.min(x, right - 1), 0) | 0;

export function leastOf(values) {
  let least = Infinity;
  for (let i = 0; i < values.length; i++) least = Math.min(least, values[i]);
  return least;
}

export function greatestOf(values) {
  let most = -Infinity;
  for (let i = 0; i < values.length; i++) most = Math.max(most, values[i]);
  return most;
}

// Memory for one row after another, since a new typed array costs more than filling it.
function reused(Type) {
  let array = new Type();
  return (length, value) => (array.length < length ? (array = new Type(length)) : array).fill(value);
}

const [freshParts, freshInks, freshLows, freshHighs] = [Float32Array, Int32Array, Float64Array, Float64Array].map(reused);

// How much of each column the spans that are too small to draw fill, and in which ink.
export class Cover {
  constructor(axis) {
    Object.assign(this, {axis, parts: freshParts(axis.right, 0), inks: freshInks(axis.right + 1, 0)});
  }

  // A column takes the ink of the span that fills most of it. In a search, `found` is that of the matches, and wins
  // instead. A span without an ink is left out.
  add({length, starts, ends, busies}, spanInks, found) {
    const {parts, inks} = this, {origin, from, scale, left, right} = this.axis;
    for (let i = 0; i < length; i++) {
      const begin = origin + (starts[i] - from) * scale, end = origin + (ends[i] - from) * scale, ink = spanInks[i];
      const density = Math.min(busies[i] / Math.max(ends[i] - starts[i], 1), 1), last = ink ? lastColumn(end, right) : 0;
      for (let x = firstColumn(begin, left, right); x <= last; x++) {
        const part = density * (Math.min(end, x + 1) - Math.max(begin, x));
        if (!inks[x] || (found ? ink === found : part > parts[x])) inks[x] = ink;
        parts[x] += part;
      }
    }
  }

  // The rest of a column is tinted, and more strongly where it stands alone.
  paint(bitmap, top, height, found) {
    const {parts, inks} = this, {left, right} = this.axis, bottom = top + height;
    for (let x = left; x < right; x++) {
      const ink = inks[x], tint = faded(ink, inks[x - 1] | inks[x + 1] ? 0.32 : 0.75);
      const filled = Math.max(Math.round(Math.min(parts[x], 1) * height), 2);
      if (ink) bitmap.column(x, top, bottom - filled, bottom, ink === found ? ink : tint, ink);
    }
  }
}

// The least and the greatest value in each column.
export class Extremes {
  constructor(axis) {
    Object.assign(this, {axis, lows: freshLows(axis.right, Infinity), highs: freshHighs(axis.right, -Infinity)});
  }

  // A value holds until the next, and the last one until `end`. One that `lapses` is about its own period alone.
  add({length, starts, ends, lows, highs, lasts}, end, lapses) {
    const {origin, from, scale, left, right} = this.axis, {lows: least, highs: most} = this;
    for (let i = 0; i < length; i++) {
      const own = lastColumn(origin + (ends[i] - from) * scale, right);
      const held = lapses ? own : lastColumn(origin + ((i + 1 < length ? starts[i + 1] : end) - from) * scale, right);
      for (let x = firstColumn(origin + (starts[i] - from) * scale, left, right); x <= Math.max(own, held); x++) {
        least[x] = Math.min(least[x], x <= own ? lows[i] : lasts[i]);
        most[x] = Math.max(most[x], x <= own ? highs[i] : lasts[i]);
      }
    }
  }

  riseFromZero(time) {
    const {origin, from, scale, left, right} = this.axis, x = Math.floor(origin + (time - from) * scale);
    if (x >= left && x < right) this.lows[x] = 0;
  }

  // A line, with a tint between it and zero. `floor` is the value at `bottom`, and `scale` in pixels for each unit.
  paint(bitmap, bottom, floor, scale, ink) {
    const {lows, highs} = this, {left, right} = this.axis, tint = faded(ink, 0.13);
    const y = (value) => (bottom - Math.round((value - floor) * scale)) | 0, zero = y(0);
    for (let x = left; x < right; x++) {
      if (lows[x] > highs[x]) continue;
      const top = y(highs[x]), under = y(lows[x]) + 1, below = top > zero;
      bitmap.column(x, Math.min(top, zero), below ? top : under, Math.max(under, zero), below ? tint : ink, below ? ink : tint);
    }
  }
}
