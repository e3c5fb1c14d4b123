// The whole recording in a strip: how busy the GPUs were, and where the view lies. Dragging it moves the view.
import {faded, inkOf} from './bitmap.js';
import {clamp, el} from './dom.js';
import {GUTTER, Surface} from './surface.js';

const HEIGHT = 30, LEAST_WINDOW = 3;

// For each column, the busy share of its busiest stream.
function activity(picture, {from, to}, columns) {
  const shares = new Float32Array(columns), scale = columns / (to - from);
  for (const track of picture.tracks.filter(({type}) => type === 'stream' || type === 'coarse_work')) {
    const own = new Float32Array(columns);
    for (const {start, end, busy} of picture.pieces.get(track.id).all) {
      const left = (start - from) * scale, right = (end - from) * scale;
      for (let x = Math.max(Math.floor(left), 0); x < right && x < columns; x++) {
        own[x] += (busy / (end - start)) * (Math.min(right, x + 1) - Math.max(left, x));
      }
    }
    own.forEach((share, x) => (shares[x] = clamp(share, shares[x], 1)));
  }
  return shares;
}

export class Minimap extends Surface {
  // `centre` is called with the time that was pointed at.
  constructor(centre) {
    super(el('canvas.minimap', {'aria-hidden': 'true', style: {height: `${HEIGHT}px`}}));
    const point = ({offsetX}) => centre(this.limits.from + ((offsetX - GUTTER) / this.room) * (this.limits.to - this.limits.from));
    this.canvas.addEventListener('pointerdown', (event) => {
      if (event.button || event.offsetX < GUTTER) return;
      this.canvas.setPointerCapture(event.pointerId);
      point(event);
    });
    this.canvas.addEventListener('pointermove', (event) => this.canvas.hasPointerCapture(event.pointerId) && point(event));
  }

  paint({from, to, limits, width, theme, whole: picture}) {
    const columns = width - GUTTER;
    if (picture !== this.picture || columns !== this.room) this.shares = picture && activity(picture, limits, columns);
    Object.assign(this, {picture, room: columns, limits});
    this.begin(width, HEIGHT, theme);
    const place = (time) => GUTTER + Math.round(clamp((time - limits.from) / (limits.to - limits.from), 0, 1) * columns);
    const left = Math.min(place(from), width - LEAST_WINDOW), right = Math.max(place(to), left + LEAST_WINDOW);
    this.box(theme.accent, left, 0, right - left, HEIGHT, 0.1);
    const inside = faded(inkOf(theme.accent), 0.6), outside = faded(inkOf(theme.muted), 0.35);
    for (let x = GUTTER; this.shares && x < width; x++) {
      const height = Math.ceil(this.shares[x - GUTTER] * (HEIGHT - 9)), inView = x >= left && x < right;
      this.bitmap.column(x, HEIGHT - 1 - height, 0, HEIGHT - 1, 0, inView ? inside : outside);
    }
    this.bitmap.drawOn(this.pen);
    this.box(theme.line, 0, HEIGHT - 1, width, 1);
    this.box(theme.line, GUTTER - 1, 0, 1, HEIGHT);
    for (const edge of [left, right - 1]) this.box(theme.accent, edge, 0, 1, HEIGHT);
    this.write(theme.muted, 'Whole recording', 12, HEIGHT / 2, GUTTER);
  }
}
