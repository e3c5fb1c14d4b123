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

  // Cuts the text to the room, and returns the width that it took.
  write(color, text, x, y, room, align = 'left') {
    const {pen} = this;
    let shown = text, width = pen.measureText(text).width;
    for (let length = text.length; width > room; width = pen.measureText(shown).width) {
      length = Math.min(length - 1, Math.floor((length * room) / width));
      if (length < 2) return 0;
      shown = `${text.slice(0, length)}…`;
    }
    pen.fillStyle = color;
    pen.fillText(shown, align === 'left' ? x : x - width, y + 0.5);
    return width;
  }
}
