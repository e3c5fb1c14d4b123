// Keeps a timeline supplied with the picture that its view needs, asking for one at a time.
import {source} from './source.js';

const MARGIN = 0.15, MAX_CELLS = 8192, PATIENCE_MS = 250;

// Cells are a power of two wide and start at its multiples, so that panning does not regroup what they merge.
function frame({from, to}, columns) {
  const span = to - from, cell = 2 ** Math.max(0, Math.ceil(Math.log2((span * 0.8) / columns)));
  const first = Math.floor((from - span * MARGIN) / cell), last = Math.ceil((to + span * MARGIN) / cell);
  return {from: first * cell, to: last * cell, cells: Math.min(last - first, MAX_CELLS), cell};
}

export class Pictures {
  constructor(arrived, failed) {
    Object.assign(this, {arrived, failed, version: 0});
  }

  // After this, what has been drawn is asked for again.
  outdate() {
    this.version++;
  }

  // `processes` are the first and the last in view.
  want(view, limits, columns, processes) {
    this.wanted = {view, limits, columns, processes};
    clearTimeout(this.timer);
    if (!this.busy) this.fetch().catch(this.failed);
  }

  get settled() {
    return !this.busy && this.current !== undefined;
  }

  // What to draw: the picture of the whole, wherever the current one does not reach.
  layers({from, to}) {
    const {current, whole} = this;
    if (!current) return [];
    const sides = whole && whole !== current ? [{from, to: current.from}, {from: current.to, to}] : [];
    return [...sides.map((side) => ({...side, picture: whole})), {from: current.from, to: current.to, picture: current}];
  }

  serves(picture, view) {
    if (!picture || !source.live) return Boolean(picture);
    const {asked} = picture, {columns, processes} = this.wanted;
    return asked.version === this.version && asked.cell === frame(view, columns).cell && asked.from <= view.from &&
      asked.to >= view.to && asked.first <= processes[0] && asked.last >= processes[1];
  }

  async ask(view, patient) {
    const {columns, processes: [first, last]} = this.wanted, {version} = this, {cell, ...period} = frame(view, columns);
    const picture = await source.picture({...period, first, last, patient: Number(patient)});
    return Object.assign(picture, {asked: {...period, cell, first, last, version, patient}});
  }

  async fetch(patient = false) {
    if (!patient && this.serves(this.current, this.wanted.view)) return this.refineLater();
    this.busy = true;
    try {
      this.current = await this.ask(this.wanted.view, patient);
      if (this.serves(this.current, this.wanted.limits)) this.whole = this.current;
    } finally {
      this.busy = false;
    }
    this.arrived();
  }

  // What can wait until the view has come to rest.
  refineLater() {
    const {current, wanted} = this;
    if (!source.live) return;
    if (current.sharpness === 'blurred' && !current.asked.patient) {
      this.timer = setTimeout(() => this.fetch(true).catch(this.failed), PATIENCE_MS);
    } else if (!this.serves(this.whole, wanted.limits) && !this.fetchingWhole) {
      this.timer = setTimeout(() => this.fetchWhole().catch(this.failed), this.whole ? PATIENCE_MS : 0);
    }
  }

  async fetchWhole() {
    this.fetchingWhole = true;
    this.whole = await this.ask(this.wanted.limits, false).finally(() => (this.fetchingWhole = false));
    this.arrived();
  }
}
