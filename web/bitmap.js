// Columns one pixel wide, set in memory and then drawn at once. As boxes on the canvas they take many times as long.

const probe = new OffscreenCanvas(1, 1).getContext('2d', {willReadFrequently: true}), known = new Map();

// An opaque colour as a pixel, whose highest byte is its opacity.
export function inkOf(color) {
  if (!known.has(color)) {
    probe.fillStyle = color;
    probe.fillRect(0, 0, 1, 1);
    known.set(color, new Int32Array(probe.getImageData(0, 0, 1, 1).data.buffer)[0]);
  }
  return known.get(color);
}

export const faded = (ink, opacity) => (ink & 0xffffff) | ((opacity * 255) << 24);

export class Bitmap {
  pen = new OffscreenCanvas(1, 1).getContext('2d');
  width = 0;
  height = 0;
  // What has been set lies between these rows.
  top = 0;
  bottom = 0;

  begin(width, height) {
    if (width !== this.width || height !== this.height) {
      this.image = new ImageData(width, Math.max(height, 1));
      this.pixels = new Int32Array(this.image.data.buffer);
      Object.assign(this.pen.canvas, {width, height});
    }
    this.pixels.fill(0, this.top * width, this.bottom * width);
    Object.assign(this, {width, height, top: height, bottom: 0});
  }

  // In one ink above `middle`, and in another from there. It replaces what was there. `x` must lie inside.
  column(x, top, middle, bottom, upperInk, lowerInk) {
    const {pixels, width} = this, from = Math.max(top | 0, 0), to = Math.min(bottom | 0, this.height), change = middle | 0;
    for (let y = from; y < to; y++) pixels[y * width + x] = y < change ? upperInk : lowerInk;
    this.top = Math.min(this.top, from);
    this.bottom = Math.max(this.bottom, to);
  }

  drawOn(pen) {
    const {width, top} = this, height = this.bottom - top;
    if (height <= 0) return;
    this.pen.putImageData(this.image, 0, 0, 0, top, width, height);
    pen.imageSmoothingEnabled = false;
    pen.drawImage(this.pen.canvas, 0, top, width, height, 0, top, width, height);
  }
}
