// A canvas that is sharp at any pixel ratio, with boxes and text.

// The width of the labels at the left.
export const GUTTER = 208;

export class Surface {
  constructor(canvas) {
    this.canvas = canvas;
    this.pen = canvas.getContext('2d');
  }

  begin(width, height, theme) {
    const {canvas, pen} = this, ratio = devicePixelRatio, size = {width: Math.round(width * ratio), height: Math.round(height * ratio)};
    Object.assign(this, {theme, ratio});
    if (canvas.width !== size.width || canvas.height !== size.height) Object.assign(canvas, size);
    pen.setTransform(ratio, 0, 0, ratio, 0, 0);
    pen.textBaseline = 'middle';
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

  // A box for each column from `left` to `right`, as `boxAt` gives it: [color, top, height, alpha] or nothing. Equal
  // neighbours are drawn as one, and on whole pixels, which is many times faster than a path without a GPU.
  columns(left, right, boxAt) {
    let start = left, run;
    for (let x = left; x <= right; x++) {
      const box = (x < right && boxAt(x)) || undefined;
      if (box && run?.every((value, i) => value === box[i])) continue;
      if (run) this.box(run[0], start, run[1], x - start, run[2], run[3]);
      [start, run] = [x, box];
    }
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
