// A canvas that is sharp at any pixel ratio, with boxes, text and a bitmap of columns.
import {Bitmap} from './bitmap.js';

// The width of the labels at the left.
export const GUTTER = 208;

export class Surface {
  constructor(canvas) {
    this.canvas = canvas;
    this.pen = canvas.getContext('2d');
    this.bitmap = new Bitmap();
  }

  begin(width, height, theme) {
    const {canvas, pen} = this, ratio = devicePixelRatio, size = {width: Math.round(width * ratio), height: Math.round(height * ratio)};
    Object.assign(this, {theme, ratio});
    if (canvas.width !== size.width || canvas.height !== size.height) Object.assign(canvas, size);
    pen.setTransform(ratio, 0, 0, ratio, 0, 0);
    pen.textBaseline = 'middle';
    this.bitmap.begin(width, height);
    this.font(11);
    this.box(theme.panel, 0, 0, width, height);
  }

  font(size, weight = 400) {
    this.pen.font = `${weight} ${size}px ${this.theme.font}`;
  }

  box(color, x, y, width, height, alpha = 1) {
    this.pen.globalAlpha = alpha;
    this.pen.fillStyle = color;
    this.pen.fillRect(x, y, width, height);
    this.pen.globalAlpha = 1;
  }

  // The text, cut to the room, and the width that it takes.
  fit(whole, room) {
    let text = whole, taken = this.pen.measureText(text).width;
    for (let length = whole.length; taken > room; taken = this.pen.measureText(text).width) {
      length = Math.min(length - 1, Math.floor((length * room) / taken));
      if (length < 2) return {text: '', taken: 0};
      text = `${whole.slice(0, length)}…`;
    }
    return {text, taken};
  }

  // Returns the width that it took.
  write(color, whole, x, y, room, align = 'left') {
    const {text, taken} = this.fit(whole, room);
    this.pen.fillStyle = color;
    this.pen.fillText(text, align === 'left' ? x : x - taken, y + 0.5);
    return taken;
  }
}
