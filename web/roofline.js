// The roofline: operations a second against operations a byte, both on logarithmic scales.
import {el, hideTip, showTip, svg} from './dom.js';
import {scaled, share, words} from './format.js';

const WIDTH = 560, HEIGHT = 300, LEFT = 66, RIGHT = 14, TOP = 14, BOTTOM = 40, MOST_TICKS = 7, LABEL_HEIGHT = 13;

function axis(values, from, to) {
  const least = Math.floor(Math.log10(Math.min(...values)) - 0.2), most = Math.ceil(Math.log10(Math.max(...values)) + 0.2);
  const step = Math.ceil((most - least) / MOST_TICKS);
  const ticks = Array.from({length: Math.floor((most - least) / step) + 1}, (_, i) => 10 ** (least + i * step));
  return Object.assign((value) => from + ((to - from) * (Math.log10(value) - least)) / (most - least), {least: 10 ** least, most: 10 ** most, ticks});
}

function grid(x, y) {
  return [
    x.ticks.map((value) => [svg('line.rule', {x1: x(value), x2: x(value), y1: TOP, y2: HEIGHT - BOTTOM}),
      svg('text', {x: x(value), y: HEIGHT - BOTTOM + 15, 'text-anchor': 'middle'}, value < 1 ? String(Number(value.toPrecision(1))) : scaled(value, ''))]),
    y.ticks.map((value) => [svg('line.rule', {x1: LEFT, x2: WIDTH - RIGHT, y1: y(value), y2: y(value)}),
      svg('text', {x: LEFT - 6, y: y(value) + 4, 'text-anchor': 'end'}, scaled(value, 'OP/s'))]),
    svg('text', {x: (LEFT + WIDTH) / 2, y: HEIGHT - 6, 'text-anchor': 'middle'}, 'Operations for each byte to or from DRAM'),
  ];
}

// Clocks differ a little from launch to launch, so each kind of arithmetic gets its highest roof.
function roofs(lines, x, y) {
  const highest = new Map([...lines].sort((a, b) => a.peak_operations_per_s - b.peak_operations_per_s).map((line) => [line.type, line]));
  let labelled = Infinity;
  return [...highest.values()].sort((a, b) => a.peak_operations_per_s - b.peak_operations_per_s).map(({type, peak_operations_per_s: peak, peak_bytes_per_s: rate}) => {
    const first = Math.max(x.least, y.least / rate), corners = [[first, first * rate], [peak / rate, peak], [x.most, peak]];
    labelled = Math.min(y(peak) - 4, labelled - LABEL_HEIGHT);
    return [svg('polyline.roof', {points: corners.map(([a, b]) => `${x(a)},${y(b)}`).join(' ')}),
      svg('text', {x: WIDTH - RIGHT - 3, y: labelled, 'text-anchor': 'end'}, `${words(type)} ${scaled(peak, 'OP/s')}`)];
  });
}

export const rooflineText = (line) =>
  `${scaled(line.operations_per_s, 'OP/s')} of ${words(line.type)}, ${share(line.operations_per_s, line.roof_operations_per_s)} of its roof`;

// Each point has a `roofline` and a `name`, and may have a `number` and an `href`. Gives nothing if none has a place.
export function rooflineChart(all) {
  const points = all.filter(({roofline}) => roofline?.intensity), lines = points.map(({roofline}) => roofline);
  if (!points.length) return null;
  const x = axis(lines.flatMap((line) => [line.intensity, line.peak_operations_per_s / line.peak_bytes_per_s]), LEFT, WIDTH - RIGHT);
  const y = axis(lines.flatMap((line) => [line.operations_per_s, line.roof_operations_per_s, line.peak_operations_per_s]), HEIGHT - BOTTOM, TOP);
  const marks = points.map(({roofline: line, name, number, href}) => {
    const [cx, cy] = [x(line.intensity), y(line.operations_per_s)];
    const tip = (event) => showTip(event, el('b', name), rooflineText(line), `${Number(line.intensity.toPrecision(3))} operations a byte`);
    return svg('a.point', {href, 'aria-label': `${name}: ${rooflineText(line)}`, onpointermove: tip, onpointerleave: hideTip},
      points.length === 1 && svg('line.gap', {x1: cx, x2: cx, y1: cy, y2: y(line.roof_operations_per_s)}),
      svg('circle', {cx, cy, r: number ? 8 : 5}), number && svg('text', {x: cx, y: cy + 3.5, 'text-anchor': 'middle'}, String(number)));
  });
  const slope = scaled(Math.max(...lines.map((line) => line.peak_bytes_per_s)), 'B/s');
  return svg('svg.roofline', {viewBox: `0 0 ${WIDTH} ${HEIGHT}`, role: 'group', 'aria-label': 'Roofline'}, grid(x, y), roofs(lines, x, y),
    svg('text', {x: LEFT + 8, y: TOP + 14}, `The slope is DRAM’s ${slope}`), marks.reverse());
}
