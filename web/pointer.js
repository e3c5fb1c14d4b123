// What the pointer does to a timeline.
import {tipLines} from './details.js';
import {clamp, el, hideTip, showTip} from './dom.js';
import {RULER} from './paint.js';
import {isSeries} from './pieces.js';
import {isCoarse} from './rows.js';
import {placeOf, source} from './source.js';
import {GUTTER} from './surface.js';

// In pixels: how near counts as on a piece, and how far a click may stray.
const REACH = 3, SCROLLBAR = 10;

export class Pointer {
  constructor(timeline) {
    this.timeline = timeline;
  }

  timeAt({offsetX}) {
    const {from, to} = this.timeline.view;
    return from + ((offsetX - GUTTER) / (this.timeline.stage.clientWidth - GUTTER)) * (to - from);
  }

  under(event) {
    const {timeline} = this;
    const y = event.offsetY - RULER + timeline.scroll, time = this.timeAt(event);
    const row = event.offsetY > RULER ? timeline.rows.find(({top, height}) => y >= top && y < top + height) : undefined;
    if (!row?.track || event.offsetX < GUTTER) return {row};
    const pieces = timeline.piecesOf(row), within = (reach) => pieces.findLast(({start, end}) => start <= time + reach && end >= time - reach);
    if (isSeries(row.track)) return {row, piece: row.holds || time <= pieces.at(-1)?.end ? pieces.findLast(({start}) => start <= time) : undefined};
    return {row, piece: within(0) ?? within(this.timeAt({offsetX: event.offsetX + REACH}) - time)};
  }

  click(event) {
    const {timeline} = this;
    const {row, piece} = this.under(event);
    if (row?.heading) timeline.fold(row.group);
    else if (row?.finding) timeline.frameOn(row.finding, 0.15);
    else if (!piece || isSeries(row.track)) timeline.select(undefined);
    else if (piece.count > 1 && source.live && row.track.type !== 'summaries') timeline.frameOn(piece, isCoarse(row.track) ? 0.1 : 3);
    else timeline.select(placeOf(piece));
  }

  hover(event) {
    const {row, piece} = this.under(event);
    this.timeline.canvas.style.cursor = row?.heading || row?.finding || (piece && !isSeries(row.track)) ? 'pointer' : '';
    if (piece) showTip(event, ...tipLines(row, piece));
    else if (row?.finding) showTip(event, el('b', row.finding.message), row.finding.remedy);
    else if (row?.track && event.offsetX < GUTTER) showTip(event, row.label);
    else hideTip();
  }

  dragTo(event) {
    const {timeline} = this;
    const {drag} = this, dx = event.clientX - drag.x, dy = event.clientY - drag.y;
    drag.moved ||= Math.hypot(dx, dy) > REACH;
    if (!drag.moved) return;
    if (drag.scrolling) return timeline.scrollBy(drag.scroll + (dy * timeline.contentHeight) / timeline.stage.clientHeight - timeline.scroll);
    if (drag.marking) {
      timeline.marquee = [drag.time, this.timeAt(event)].sort((a, b) => a - b);
      return timeline.redraw();
    }
    const {from, to} = drag.view, shift = (dx / (timeline.stage.clientWidth - GUTTER)) * (to - from);
    timeline.scroll = drag.scroll - dy;
    timeline.move({from: from - shift, to: to - shift});
  }

  wheel(event) {
    const {timeline} = this;
    event.preventDefault();
    const unit = event.deltaMode ? 24 : 1, dx = event.deltaX * unit, dy = event.deltaY * unit;
    if (event.shiftKey || event.offsetX < GUTTER) timeline.scrollBy(dy || dx);
    else if (Math.abs(dx) > Math.abs(dy)) timeline.pan(dx / timeline.stage.clientWidth, false);
    else timeline.zoom(Math.exp(clamp(dy * (event.ctrlKey ? 0.01 : 0.003), -0.7, 0.7)), this.timeAt(event), Math.abs(dy) >= 50);
  }

  listen() {
    const {timeline} = this;
    const on = (type, handle) => timeline.canvas.addEventListener(type, handle, {passive: false});
    on('wheel', (event) => this.wheel(event));
    on('pointerdown', (event) => {
      if (event.button) return;
      timeline.canvas.setPointerCapture(event.pointerId);
      this.drag = {x: event.clientX, y: event.clientY, view: timeline.view, scroll: timeline.scroll, time: this.timeAt(event),
                   marking: event.shiftKey || event.offsetY < RULER,
                   scrolling: event.offsetX > timeline.stage.clientWidth - SCROLLBAR && timeline.contentHeight > timeline.stage.clientHeight};
    });
    on('pointermove', (event) => (this.drag ? this.dragTo(event) : this.hover(event)));
    on('pointerup', (event) => {
      const {drag} = this, {marquee} = timeline;
      this.drag = timeline.marquee = undefined;
      if (marquee) timeline.move({from: marquee[0], to: marquee[1]}, true);
      else if (drag && !drag.moved) this.click(event);
    });
    on('pointercancel', () => (this.drag = timeline.marquee = undefined));
    on('dblclick', () => timeline.selected && timeline.key({key: 'f'}));
    on('pointerleave', hideTip);
  }
}
